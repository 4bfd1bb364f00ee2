// Package netlab makes hosts for tests and benchmarks, joins them, and breaks what joins them. It
// needs Linux, root, and the programs in [Programs].
//
// A host is a set of network, process, mount and name namespaces. It shares the machine's files,
// and has no route out. Nothing is changed in the machine's own namespaces, and nothing is named
// on disk: a host's first process waits on a pipe from this one, so however this one ends, the
// kernel kills all that runs on the host and removes its interfaces.
//
//	lab := netlab.Test(t)
//	a, b := lab.Host("a"), lab.Host("b")
//	cable := lab.Join(a.Port("eth0", "10.0.0.1/24"), b.Port("eth0", "10.0.0.2/24"))
//	server := b.Start(exec.Command("server"))
//	cable.Cut()
package netlab

package faultlab

import "golang.org/x/sys/unix"

// Shared memory is used only when it really attaches, and needs no rights and no files.

const nobody = 65534

var memoryScenarios = []Scenario{
	{Name: "fallback/other-namespace", run: func(t *Trial) { t.pair("tcp", options{}, options{}).fellBack("another network namespace") }},
	{Name: "fallback/to-other-user", run: func(t *Trial) { t.onOneHost(options{}, options{user: nobody}).fellBack("another user") }},
	{Name: "fallback/from-other-user", run: func(t *Trial) { t.onOneHost(options{user: nobody}, options{}).fellBack("another user") }},
	{Name: "fallback/no-memory", run: func(t *Trial) { t.onOneHost(options{noMemory: true}, options{}).fellBack("reserving") }},
	{Name: "shm/unprivileged", run: func(t *Trial) { t.pair("shm", options{user: nobody}, options{user: nobody}).works() }},
	{Name: "shm/no-dev-shm", run: noDevShm},
}

func (p pair) fellBack(reason string) {
	p.wantTransport("tcp")
	for _, n := range p.both() {
		p.t.wantWords(n.stats().Fallback, reason)
	}
	p.works()
}

func noDevShm(t *Trial) {
	host := t.lab.Host("a")
	// The host gets a /dev of its own, with only the null device that os/exec needs.
	t.check(host.Do(func() error {
		if err := unix.Mount("none", "/dev", "tmpfs", 0, ""); err != nil {
			return err
		}
		return unix.Mknod("/dev/null", unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3)))
	}))
	p := t.connect(t.start(host, options{}), t.start(host, options{}))
	p.wantTransport("shm")
	p.works()
}

// Soak runs a mixed job for a long time under faults. It needs Linux, root, iproute2 and nftables:
//
//	go run ./test/soak [--time 15m] [--seed 1]
//
// Four ranks on three hosts, which are network namespaces, exchange checked messages, collectives,
// streams and calls. Meanwhile sockets are reset, processes are frozen, and visitors from outside
// the job come, and then close, abort or are killed.
//
// The time is cut into rounds. After each, the work is drained, and every rank's memory, goroutines
// and descriptors are printed and compared with those after the first. The exit status is 1 for a
// wrong, lost or repeated message, an unexpected error, a stall, or growth.
//
// The seed chooses the work and the faults, but not how they interleave.
package main

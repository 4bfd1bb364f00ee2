// Faults times how Sennit meets faults, and prints each figure beside its bound. It needs Linux,
// root, iproute2 and nftables, and a machine with nothing else to do:
//
//	go run ./bench/faults [--runs 3] [--only REGEXP] [--json]
//
// The scenarios are those of test/faults. The exit status is 1 if one has a wrong outcome, or if
// any run of it misses a bound.
package main

//go:build race

package atomics

import "sync/atomic"

var order atomic.Uint64

// Order shows the race detector that what follows comes after every earlier call. It is for goroutines of one
// process whose order a socket or shared memory gives, as the detector sees neither.
func Order() { order.Add(1) }

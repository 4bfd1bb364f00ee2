// Package await waits for a channel on behalf of a thread that may have duties of its own, as Python's main
// thread has to run signal handlers.
package await

import "context"

// A Host is the owner of such a thread. The context of its call gives it as the value of [Key].
type Host interface {
	// Nudge gives a channel that is ready when the wait should ask IsLong. It is nil for any other thread.
	Nudge() <-chan struct{}
	// IsLong reports whether the call has lasted so long that the duties are due.
	IsLong() bool
	// Serve does the duties now, for a caller that is too busy to sleep.
	Serve()
	// Attend runs wait on another goroutine, and does the thread's duties until that has returned.
	Attend(wait func())
}

// Key finds a context's Host.
type Key struct{}

// HostOf gives nil for a context that has none.
func HostOf(ctx context.Context) Host {
	host, _ := ctx.Value(Key{}).(Host)
	return host
}

// Receive receives from c, unless ctx ends or abort is ready first. abort may be nil.
func Receive[T any](ctx context.Context, c <-chan T, abort <-chan struct{}) (value T, received bool) {
	for host := HostOf(ctx); ; {
		var nudge <-chan struct{}
		if host != nil {
			nudge = host.Nudge()
		}
		select {
		case value = <-c:
			return value, true
		case <-ctx.Done():
			return value, false
		case <-abort:
			return value, false
		case <-nudge:
			if host.IsLong() {
				return receiveAttending(ctx, host, c, abort)
			}
		}
	}
}

func receiveAttending[T any](ctx context.Context, host Host, c <-chan T, abort <-chan struct{}) (value T, received bool) {
	host.Attend(func() { value, received = Receive(ctx, c, abort) })
	return value, received
}

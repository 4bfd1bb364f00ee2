package call

import "context"

// A cutoff ends a server's intake. What has reached the node by then is in flight, though the reader
// may not have come to it, and a one-way message's sender may have left. So the reader admits all
// of that first: another goroutine that claimed messages would upset their order.
type cutoff struct {
	due     context.Context // ends to call the reader; only the reader replaces it
	request context.CancelFunc
	limit   context.Context // the shutdown's, against a peer that never pauses
	done    chan struct{}
}

func (c *cutoff) arm() {
	*c = cutoff{done: make(chan struct{})}
	c.due, c.request = context.WithCancel(context.Background())
}

// stopIntake needs the lock, and releases it while it waits for the reader, which waits for no peer.
func (e *endpoint) stopIntake(limit context.Context) {
	done := e.cutoff.done
	e.cutoff.limit = limit
	e.cutoff.request()
	e.mu.Unlock()
	defer e.mu.Lock()
	<-done
}

// cutOff is the reader's part. No call is answered while it holds the lock, so the clients' windows
// bring it to an end.
func (e *endpoint) cutOff() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for more := true; more; more = e.cutoff.limit.Err() == nil {
		m, found, _ := e.space.TryClaim(toServer) // the next Claim gives any error
		if !found {
			break
		}
		if j := e.dispatch(m); j != nil {
			go e.run(j)
		}
	}
	e.server = nil
	close(e.cutoff.done)
	e.cutoff.arm()
}

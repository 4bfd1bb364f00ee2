package main

import "github.com/sennit-go/sennit"

// A ring has the steps that send to the next rank and receive from the previous one.
type ring struct {
	first          bool
	next, previous *sennit.Peer
	in, out, ack   []byte
	window         []sennit.Request
}

func (r *ring) acknowledge() {
	if r.first {
		must(r.previous.Recv(ctx, tagAck, r.ack))
	} else {
		check(r.next.Send(ctx, tagAck, r.ack))
	}
}

// start fills the window with that many receives, and then with sends.
func (r *ring) start(receives int) {
	for i := range r.window {
		if i < receives {
			r.window[i] = r.previous.StartRecv(tagData, r.in)
		} else {
			r.window[i] = r.next.StartSend(tagData, r.out)
		}
	}
}

func (r *ring) latency() {
	if !r.first {
		must(r.previous.Recv(ctx, tagPing, r.in))
	}
	check(r.next.Send(ctx, tagPing, r.out))
	if r.first {
		must(r.previous.Recv(ctx, tagPing, r.in))
	}
}

func (r *ring) stream() {
	if r.first {
		r.start(0)
	} else {
		r.start(len(r.window))
	}
	check(sennit.WaitAll(ctx, r.window))
	r.acknowledge()
}

func (r *ring) rewritten() {
	for range r.window {
		if r.first {
			copy(r.in, r.out)
			check(r.next.Send(ctx, tagData, r.in))
		} else {
			must(r.previous.Recv(ctx, tagData, r.in))
		}
	}
	r.acknowledge()
}

func (r *ring) late() {
	if r.first {
		r.start(0)
		check(r.next.Send(ctx, tagPing, nil))
		check(sennit.WaitAll(ctx, r.window))
	} else {
		must(r.previous.Recv(ctx, tagPing, nil))
		for range r.window {
			must(r.previous.Recv(ctx, tagData, r.in))
		}
	}
	r.acknowledge()
}

func (r *ring) exchange() {
	r.start(len(r.window) / 2)
	check(sennit.WaitAll(ctx, r.window))
}

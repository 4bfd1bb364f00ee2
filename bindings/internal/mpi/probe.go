//go:build cgo && linux

package mpi

import (
	"context"
	"math"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/node"
)

// A found is what a probe has found. Its message is zero unless it has been claimed.
type found struct {
	sennit.Info
	claimed node.Message
}

// A message is one that a matched probe has claimed.
type message struct {
	found
	comm   *comm
	source int32
}

// A probe is one of the four probes.
type probe struct{ claim, wait bool }

func (s probe) once(ctx context.Context, c *comm, from sennit.Match) (m found, ok bool, err error) {
	var got node.Info
	space, match, kind := (*node.Space)(c.space), node.Match{Peer: (*node.Peer)(from.Peer), Tag: uint64(from.Tag), Ignore: uint64(from.Ignore)}, node.Peek
	if s.claim {
		kind = node.Claim
	}
	if s.wait {
		m.claimed, got, err = space.Probe(ctx, kind, match, math.MaxInt)
	} else {
		m.claimed, got, err = space.TryProbe(kind, match, math.MaxInt)
	}
	m.Info = publicInfo(got)
	return m, got.Peer != nil && err == nil, err
}

// find fails as a receive would: see request.refresh and orphan.go.
func (s probe) find(c *comm, source, tag int32) (found, bool) {
	var err error
	for err == nil {
		l, attempt := c.world.watch.losses.Load(), s
		var loss error
		if source == anySource {
			loss = c.unacknowledged(l)
		}
		attempt.wait = s.wait && loss == nil
		m, ok, failed := attempt.once(l.unchanged, c, c.match(source, tag))
		switch {
		case ok:
			return m, true
		case loss != nil:
			err = loss
		case !s.wait && (failed == nil || freedThere(failed)):
			return m, false
		case failed != l.unchanged.Err():
			err = failed
		}
	}
	panic(c.blame(source, err))
}

// run sets the status, and for a claim the message's handle, if it finds a message.
func (s probe) run(source, tag int32, on handle, result *handle, st *status) bool {
	c := commOf(on)
	c.checkSource(source, tag)
	if s.claim {
		need(result)
	}
	if source == procNull {
		c.checkRevoked()
		st.set(procNullOutcome)
		if s.claim {
			*result = messageNoProc
		}
		return true
	}
	m, ok := s.find(c, source, tag)
	if !ok {
		return false
	}
	o := c.outcomeOf(source, m.Info)
	st.set(o)
	if s.claim {
		*result = messages.add(&message{m, c.hold(), o.source})
	}
	return true
}

func Probe(source, tag int32, on handle, s *status) {
	probe{wait: true}.run(source, tag, on, nil, s)
}

func Iprobe(source, tag int32, on handle, flag *int32, s *status) {
	*need(flag) = polled(probe{}.run(source, tag, on, nil, s))
}

func Mprobe(source, tag int32, on handle, result *handle, s *status) {
	probe{claim: true, wait: true}.run(source, tag, on, result, s)
}

func Improbe(source, tag int32, on handle, flag *int32, result *handle, s *status) {
	*need(flag) = polled(probe{claim: true}.run(source, tag, on, result, s))
}

// receiveClaimed starts the receive of a message, and uses up its handle.
func receiveClaimed(buf pointer, count int, dtype handle, h *handle) *request {
	w, data := running(), bufferOf(buf, count, dtype)
	if *need(h) == messageNoProc {
		*h = messageNull
		return w.self.newRequest(transfer{receiving, data, procNull, anyTag}).start()
	}
	messages.get(*h)
	var v view
	if !data.inPieces() {
		v = data.view()
	}
	m := messages.remove(*h)
	r := m.comm.newRequest(transfer{receiving, data, m.source, int32(m.Tag)})
	m.comm.release()
	if *h, r.view, r.state = messageNull, v, active; data.inPieces() {
		r.operation = data.receiveInPieces(m.claimed)
	} else {
		r.operation = sennit.Request(m.claimed.StartRecv(v.bytes))
	}
	return r
}

func Mrecv(buf pointer, count int, dtype handle, h *handle, s *status) {
	receiveClaimed(buf, count, dtype, h).finish(s)
}

func Imrecv(buf pointer, count int, dtype handle, h, result *handle) {
	*need(result) = requests.add(receiveClaimed(buf, count, dtype, h))
}

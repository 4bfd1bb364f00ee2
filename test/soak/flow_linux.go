package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sennit-go/sennit"
)

// A flow is the messages from one node to another. Both ends draw the same batches from its key, so
// the receiver knows each message that is due. It receives any tag, and checks the tag:
//
//	tagBatch  the batch's messages, tagged 0, 1, ...  tagOutcomes  tagBatch ...  tagEnd
//
// The outcomes have a byte for each message, which says how its send ended.
type flow struct {
	space   *sennit.Space
	peer    *sennit.Peer
	workers *workers
	plan    *rand.Rand // the same at both ends
	rng     *rand.Rand // for this end's own choices
}

const flowSpace = "flows"

const (
	tagBatch sennit.Tag = 1<<32 + iota
	tagOutcomes
	tagEnd
)

const (
	mustArrive byte = iota
	mayArrive
	mustNotArrive
)

// Only the contexts that are meant to cancel have deadlines. It is the controller that finds stalls.
var forever = context.Background()

func newFlow(node *sennit.Node, peer *sennit.Peer, key uint64, t *workers) *flow {
	return &flow{node.Space(flowSpace), peer, t, rand.New(rand.NewPCG(key, 0)), rand.New(rand.NewPCG(key, 1))}
}

type batch struct {
	messages []content
	// In a burst, all sends are started together and none is cancelled.
	burst bool
}

func (f *flow) nextBatch() batch {
	count, most, burst := 1+f.plan.IntN(8), mostBytes>>f.plan.IntN(6), f.plan.IntN(2) == 0
	if f.plan.IntN(16) == 0 { // a flood, which can use up the credit
		count, most, burst = 1+f.plan.IntN(2000), 16<<f.plan.IntN(12), true
	}
	b := batch{make([]content, count), burst}
	for i := range b.messages {
		b.messages[i] = draw(f.plan, most)
	}
	return b
}

// send sends batches while more says so.
func (f *flow) send(more func() bool) error {
	for more() {
		if err := f.space.Send(forever, f.peer, tagBatch, nil); err != nil {
			return err
		}
		b := f.nextBatch()
		outcomes, err := f.sendBatch(b)
		if err == nil {
			err = f.space.Send(forever, f.peer, tagOutcomes, outcomes)
		}
		if err == nil && f.rng.IntN(8) == 0 {
			err = f.space.Flush(forever, f.peer)
		}
		if err != nil {
			return err
		}
		bytes := 0
		for _, c := range b.messages {
			bytes += c.size
		}
		pace(bytes)
	}
	return f.space.Send(forever, f.peer, tagEnd, nil)
}

func (f *flow) sendBatch(b batch) (outcomes []byte, err error) {
	outcomes = make([]byte, len(b.messages))
	var started []sennit.Request
	for i, c := range b.messages {
		buf := c.bytes()
		if b.burst {
			started = append(started, f.space.StartSend(f.peer, sennit.Tag(i), buf))
			continue
		}
		if outcomes[i], err = f.sendOne(sennit.Tag(i), buf); err != nil {
			return nil, err
		}
		clear(buf) // so that the check fails if the library still reads it
		if outcomes[i] != mustArrive {
			f.workers.add(cancellations, 1)
		}
	}
	return outcomes, sennit.WaitAll(forever, started)
}

func (f *flow) sendOne(tag sennit.Tag, buf []byte) (outcome byte, err error) {
	ctx, cancel := shortDeadline(f.rng)
	defer cancel()
	switch f.rng.IntN(6) {
	case 0:
		return mustArrive, f.space.SendParts(forever, f.peer, tag, cut(f.rng, buf)...)
	case 1:
		return mustArrive, f.space.SendSync(forever, f.peer, tag, buf)
	case 2:
		request := f.space.StartSendSync(f.peer, tag, buf)
		request.Cancel()
		if _, err = request.Wait(forever); errors.Is(err, sennit.ErrCanceled) {
			return mustNotArrive, nil
		}
	case 3:
		err = f.space.SendSync(ctx, f.peer, tag, buf)
	default:
		err = f.space.Send(ctx, f.peer, tag, buf)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return mayArrive, nil
	}
	return mustArrive, err
}

// receive checks batches until the flow's end, and calls progress after each.
func (f *flow) receive(progress func()) error {
	for {
		buf, tag, err := f.receiveOne()
		switch {
		case err != nil || tag == tagEnd:
			return err
		case tag != tagBatch:
			return f.unlessLost(misplaced(tag, len(buf), "between batches"))
		}
		if f.rng.IntN(4) == 0 { // so that messages wait for their receives
			time.Sleep(time.Duration(f.rng.IntN(50)) * time.Millisecond)
		}
		if err := f.receiveBatch(f.nextBatch()); err != nil {
			return err
		}
		progress()
	}
}

func (f *flow) from() sennit.Match { return sennit.Match{Peer: f.peer, Ignore: sennit.AnyTag} }

func (f *flow) receiveBatch(b batch) error {
	arrived, next := make([]bool, len(b.messages)), 0
	take := func(buf []byte, tag sennit.Tag) error {
		if tag < sennit.Tag(next) || tag >= sennit.Tag(len(b.messages)) {
			return f.unlessLost(misplaced(tag, len(buf), fmt.Sprintf("after %d of a batch's %d", next, len(b.messages))))
		}
		arrived[tag], next = true, int(tag)+1
		f.workers.add(messages, 1)
		f.workers.add(messageBytes, len(buf))
		return f.unlessLost(b.messages[tag].check(buf))
	}
	if b.burst && f.rng.IntN(2) == 0 {
		if err := f.receivePosted(b, take); err != nil {
			return err
		}
	}
	for {
		buf, tag, err := f.receiveOne()
		if err == nil && tag == tagOutcomes && len(buf) == len(arrived) {
			return f.reconcile(buf, arrived)
		}
		if err == nil {
			err = take(buf, tag)
		}
		if err != nil {
			return err
		}
	}
}

func (f *flow) reconcile(outcomes []byte, arrived []bool) error {
	for i, outcome := range outcomes {
		if outcome == mustArrive && !arrived[i] {
			return f.unlessLost(fmt.Errorf("message %d of a batch's %d is lost", i, len(arrived)))
		} else if outcome == mustNotArrive && arrived[i] {
			return fmt.Errorf("message %d arrived, though it was cancelled before it matched", i)
		}
	}
	return nil
}

// receivePosted posts a receive for each message before it waits for any.
func (f *flow) receivePosted(b batch, take func([]byte, sennit.Tag) error) error {
	bufs, requests := make([][]byte, len(b.messages)), make([]sennit.Request, len(b.messages))
	for i, c := range b.messages {
		bufs[i] = make([]byte, c.size)
		requests[i] = f.space.StartRecv(sennit.Match{Peer: f.peer, Tag: sennit.Tag(i)}, bufs[i])
	}
	var first error
	for i, request := range requests {
		info, err := request.Wait(forever)
		if first == nil && err == nil {
			err = take(bufs[i][:info.Len], info.Tag)
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// receiveOne gives the next message, however many tries are cancelled or have too small a buffer.
func (f *flow) receiveOne() ([]byte, sennit.Tag, error) {
	var short *sennit.TruncatedError
	buf := make([]byte, 256)
	for tries := 0; ; tries++ {
		var info sennit.Info
		var err error
		switch way := f.rng.IntN(4); {
		case way == 0:
			var whole []byte
			if whole, info, err = f.space.RecvNew(forever, f.from(), mostBytes); err == nil {
				buf = whole
			}
		case way == 1 || tries > 4:
			info, err = f.space.Recv(forever, f.from(), buf)
		default:
			ctx, cancel := shortDeadline(f.rng)
			info, err = f.space.Recv(ctx, f.from(), buf)
			cancel()
		}
		switch {
		case err == nil:
			return buf[:info.Len], info.Tag, nil
		case errors.As(err, &short) && short.MessageBytes > len(buf):
			buf = slices.Grow(buf[:0], short.MessageBytes)[:short.MessageBytes]
		case errors.Is(err, context.DeadlineExceeded):
			f.workers.add(cancellations, 1)
		case !errors.Is(err, sennit.ErrWithdrawn): // the outcomes show later whether it could be withdrawn
			return nil, 0, err
		}
	}
}

func misplaced(tag sennit.Tag, size int, where string) error {
	return fmt.Errorf("a message of %d bytes with the tag %#x came %s", size, tag, where)
}

// unlessLost replaces the error for a misplaced message with ErrPeerLost, if the sender has died. Messages that
// were only announced are then gone, and later ones can still be received.
func (f *flow) unlessLost(err error) error {
	if lost := f.peer.Err(); err != nil && errors.Is(lost, sennit.ErrPeerLost) {
		return lost
	}
	return err
}

package coll

import (
	"context"

	"github.com/sennit-go/sennit/internal/job/reduce"
)

// A composite collective does work that no schedule can, such as allocating a buffer, between parts
// that are plain collectives of bytes. It counts as one collective, and all its parts have its tag.

// compose is [Run] for a composite collective, whose work is body.
func (t *Team) compose(ctx context.Context, a Args, body func(*execution) error) error {
	if err := t.awaitStarted(ctx); err != nil {
		return err
	}
	tag, idle := t.history.begin(a.sign(reduce.KindUint8, t.size))
	if !idle {
		t.backlog.told.Store(true)
		return t.config.Group.Fail(ctx, -1, errConcurrent)
	}
	defer t.becomeIdle()
	e := &t.execution
	e.tag, e.awaited, e.sparse, e.op = tag, -1, false, reduce.Op{}
	blames, err := t.config.Launcher.Blames(), t.ended(ctx)
	if err == nil {
		err = body(e)
	}
	if blames != 0 && err == nil && kinds[a.Kind].needsAll {
		t.config.Launcher.Survived(blames)
	}
	return t.cleanUp(ctx, err, false)
}

// runPart runs one part among the ranks of a place. If the part divides recv, send is this rank's block.
func (e *execution) runPart(ctx context.Context, at place, kind Kind, root int, send, recv []byte) error {
	s := &schedule{place: at, shape: shape{kind: kind, element: reduce.ElementOf[byte](), root: root, bytes: len(recv), recordBytes: 1}}
	if s.afterAllReduce = kind == Split; kinds[kind].recv != undivided {
		s.bytes = len(send)
	}
	e.layouts = layouts{{each: s.bytes}, {each: s.bytes}}
	(&builder{schedule: s, layouts: &e.layouts}).build()
	e.team.dialPartners(s)
	e.reserveScratch(s)
	e.slots[sendSlot], e.slots[recvSlot] = send, recv
	return e.run(ctx, s)
}

// connectAhead is for a loop over the ranks after this one. It dials them a window at a time.
func (e *execution) connectAhead(at *place, distance int) {
	if distance%window != 1 {
		return
	}
	for each := distance; each < min(distance+window, at.size); each++ {
		if rank := at.inGroup(at.around(each)); e.team.peers.Load(rank) == nil {
			e.team.config.Group.Connect(rank)
		}
	}
}

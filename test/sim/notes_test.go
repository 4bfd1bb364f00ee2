package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
)

const notesSpace = "notes"

// A note is a put that the owner is told of. It has a place to itself, which nothing else writes.
type note struct {
	sennit.Range
	plain     bool // it is a Put and then a Send, in place of a PutNotify
	told      bool // its call has given nil
	confirmed bool
	heard     bool
}

// notes are those of one visit. A tag names the visit and the note.
type notes struct {
	base  sennit.Tag
	list  []*note
	begun int
	deaf  bool // the owner can receive no more of them
}

func (w *world) newNotes(r *region) notes {
	all := notes{base: sennit.Tag(r.size) << 32}
	for range w.IntN(4) {
		data := w.noise(pick(w.dice, 1, 100, 100, 5000, 70<<10))
		all.list = append(all.list, &note{Range: sennit.Range{Offset: r.place(len(data)), Bytes: data}, plain: w.oneIn(4)})
	}
	return all
}

func (n *note) isIn(r *region) bool { return bytes.HasPrefix(r.contents()[n.Offset:], n.Bytes) }

// notify sends the visit's next note, if it has one.
func (v *visit) notify(a *actor) {
	index := v.notes.begun
	if index == len(v.notes.list) {
		return
	}
	v.notes.begun++
	n, tag := v.notes.list[index], v.notes.base|sennit.Tag(index)
	src := bytes.Clone(n.Bytes)
	x := access{what: fmt.Sprintf("PutNotify %d of %d bytes", index, len(src))}
	x.call = func(ctx context.Context) error { return v.remote.PutNotify(ctx, n.Offset, src, tag) }
	x.end = func(err error) {
		clear(src)
		n.told = err == nil && !a.m.dead()
		v.confirmed = v.confirmed && !n.told
	}
	if !n.plain {
		v.do(a, x)
		return
	}
	x.what, x.call = "Put before a Send", func(ctx context.Context) error { return v.remote.Put(ctx, n.Offset, src) }
	if v.do(a, x); n.told {
		err := a.call("Send after a Put", func() error { return a.m.Space(notesSpace).Send(a.ctx, v.from.peer, tag, nil) })
		v.judge(a, a.ctx, "Send after a Put", err)
	}
}

func (all *notes) confirm(a *actor, r *region, what string) {
	for i, n := range all.list {
		if n.confirmed = n.told; n.told && !n.isIn(r) {
			a.failf("%s gave nil, but %v lacks the data of notification %d", what, r, i)
		}
	}
}

// listen is the owner's goroutine for a visit's notes. It stays until the peer goes, in case one comes twice.
func (v *visit) listen(a *actor) {
	e, r := v.from.far, v.region
	defer func() { v.notes.deaf = true }()
	for !a.m.dead() {
		var info sennit.Info
		err := a.callThen("Recv a notification", func() (err error) {
			info, err = a.m.Space(notesSpace).Recv(a.ctx, sennit.Match{Peer: e.peer, Tag: v.notes.base, Ignore: indexBits}, nil)
			return err
		}, func(err error) {
			if err != nil {
				return
			}
			switch index := int(info.Tag & indexBits); {
			case index >= v.notes.begun || v.notes.list[index].heard:
				a.failf("notification %d came twice, or was never sent", index)
			case !v.notes.list[index].isIn(r) && (!v.notes.list[index].plain || !r.closing):
				a.failf("notification %d came, and %v lacks its data", index, r)
			default:
				v.notes.list[index].heard = true
				a.w.tally["notified"]++
			}
			a.w.broadcast()
		})
		if err != nil && !errors.Is(err, sennit.ErrWithdrawn) {
			e.judge(a, "receiving a notification", err)
			return
		}
	}
}

// served reports whether the owner has had all that the visit is sure to send.
func (v *visit) served() bool {
	return v.notes.deaf || v.over && all(v.notes.list, func(n *note) bool { return n.heard || !n.told || !n.confirmed && v.region.closing })
}

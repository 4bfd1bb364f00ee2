package coll

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/node"
)

// BroadcastBuffer broadcasts root's buffer among one leader of each host, and has each leader lend its
// copy to the host's other ranks. The root gets b itself.
func (t *Team) BroadcastBuffer(ctx context.Context, root int, b *sennit.Buffer) (*sennit.Buffer, error) {
	var held *node.Buffer
	err := t.compose(ctx, Args{Kind: BroadcastBuffer, Root: root}, func(e *execution) (err error) {
		if uint(root) >= uint(t.size) {
			return fmt.Errorf("%v: a group of %d has no rank %d", BroadcastBuffer, t.size, root)
		}
		if t.rank == root {
			held = (*node.Buffer)(b)
			if err := t.node.CheckBuffer(held); err != nil {
				return fmt.Errorf("%v: %w", BroadcastBuffer, err)
			}
		}
		host, leader, across, source := t.levels(root)
		if host.rank != leader {
			held, err = e.borrow(ctx, host.inGroup(leader))
			return err
		}
		if held, err = e.copyAcross(ctx, across, source, held); err != nil {
			return err
		}
		return e.lend(ctx, &host, held)
	})
	if err == nil {
		return (*sennit.Buffer)(held), nil
	}
	if held != nil && t.rank != root { // only now have the transfers let go of it
		held.Release()
	}
	return nil, err
}

// levels is leadersFor for any group, even one with no hostMap. source is the root's rank among the leaders, if this rank is one.
func (t *Team) levels(root int) (host place, leader int, across place, source int) {
	switch {
	case t.hosts != nil:
		if host, leader, across = t.leadersFor(root); host.rank == leader {
			source = across.ranks.Index(root)
		}
		return host, leader, across, source
	case t.oneHost:
		return t.place, root, place{size: 1}, 0
	}
	return place{size: 1}, 0, t.place, root
}

// copyAcross gives each leader a buffer like the source's b. It gives one that it has made even with an error.
func (e *execution) copyAcross(ctx context.Context, across place, source int, b *node.Buffer) (_ *node.Buffer, err error) {
	var size [8]byte
	if across.rank == source {
		binary.LittleEndian.PutUint64(size[:], uint64(len(b.Bytes())))
	}
	if err := e.runPart(ctx, across, Broadcast, source, nil, size[:]); err != nil {
		return b, err
	}
	if across.rank != source {
		if b, err = e.team.node.Alloc(int(binary.LittleEndian.Uint64(size[:])), false); err != nil {
			e.awaited = -1
			return nil, fmt.Errorf("%v: %w", BroadcastBuffer, err)
		}
	}
	return b, e.runPart(ctx, across, Broadcast, source, nil, b.Bytes())
}

// lend lends b to the host's other ranks. One that cannot map it receives a copy.
func (e *execution) lend(ctx context.Context, host *place, b *node.Buffer) error {
	for distance := 1; distance < host.size; distance++ {
		e.connectAhead(host, distance)
		peer, err := e.peer(ctx, host.inGroup(host.around(distance)))
		if err == nil {
			err = e.team.space.Give(ctx, peer, e.tag, b, true, &e.team.waiting)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// borrow takes what the leader lends. It gives a buffer that it has taken even with an error.
func (e *execution) borrow(ctx context.Context, leader int) (*node.Buffer, error) {
	peer, err := e.peer(ctx, leader)
	if err != nil {
		return nil, err
	}
	b, got, err := e.team.space.Take(ctx, nextFrom(peer), &e.team.waiting)
	if err == nil && got.Tag != e.tag {
		err = e.team.wrongTag(leader, got.Tag)
	}
	return b, err
}

//go:build cgo && linux

package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/job"
)

// Swaps, and the collectives of neighbourhoods and intercommunicators, send messages, in a space apart from the program's own.
// From the top, a tag has the track's number, the collective's kind, and the edge.
const (
	kindShift, trackShift = 24, 32

	kindBits sennit.Tag = 1<<trackShift - 1<<kindShift
)

// These kinds are only for those tags. A team takes both as an AllToAllV.
const (
	allToAllW coll.Kind = 0xff - iota
	swapping
)

// An edgeMessage is a send or a receive of a collective. It has data, or else a view of the library's own.
type edgeMessage struct {
	rank      int32
	edge      sennit.Tag
	incoming  bool
	data      buffer
	view      view
	operation node.Request
}

func messageTo(rank int32, packed []byte) edgeMessage {
	return edgeMessage{rank: rank, view: view{bytes: packed}}
}

func messageFrom(rank int32, packed []byte) edgeMessage {
	return edgeMessage{rank: rank, incoming: true, view: view{bytes: packed}}
}

// openExchanges is for the thread that calls a collective, as several tracks may use the space at once.
func (c *comm) openExchanges() {
	if c.exchanges == nil {
		c.exchanges = c.group.Node().Space(c.space.Name() + "/neighbours")
		c.exchanges.DiscardTruncated()
	}
}

// exchange serves every message though one fails, so that no living rank is left waiting. It gives the first
// error and its rank. A revocation ends it, and has no rank.
func (t *track) exchange(kind coll.Kind, all []edgeMessage) (rank int32, first error) {
	c, usable, tag := t.comm, t.all.Usable(), sennit.Tag(t.number)<<trackShift|sennit.Tag(kind)<<kindShift
	if usable.Err() != nil {
		endLoans(all)
		return anySource, context.Cause(usable)
	}
	openViews(all)
	for i := range all {
		all[i].start(c, tag)
	}
	for i := range all {
		if err := all[i].finish(usable, tag, c.inter != nil || kind == swapping); first == nil {
			rank, first = all[i].rank, err
		}
	}
	if first != nil && usable.Err() != nil {
		return anySource, context.Cause(usable)
	}
	return rank, first
}

// openViews can fail, so it is done before any message is started.
func openViews(all []edgeMessage) {
	opened := false
	defer func() {
		if !opened {
			endLoans(all)
		}
	}()
	for i := range all {
		m := &all[i]
		if m.data.bytes > 0 && !m.data.inPieces() {
			m.view = m.data.view()
		}
		if !m.incoming {
			m.view.load()
		}
	}
	opened = true
}

func endLoans(all []edgeMessage) {
	for i := range all {
		all[i].view.loan.End()
	}
}

func (m *edgeMessage) start(c *comm, tag sennit.Tag) {
	space, peer := (*node.Space)(c.exchanges), (*node.Peer)(c.peer(m.rank))
	match := node.Match{Peer: peer, Tag: uint64(tag&^kindBits | m.edge), Ignore: uint64(kindBits)}
	switch inPieces := m.data.inPieces(); {
	case m.incoming && inPieces:
		m.operation = space.StartPackedRecv(match, (*packer)(&m.data), m.data.bytes)
	case m.incoming:
		m.operation = space.StartRecv(match, m.view.bytes)
	case inPieces:
		m.operation = space.StartPackedSend(peer, uint64(tag|m.edge), (*packer)(&m.data), m.data.bytes)
	default:
		m.operation = node.Request(c.exchanges.StartSend((*sennit.Peer)(peer), tag|m.edge, m.view.bytes))
	}
}

// finish waits for the message. Unless it is to be exact, it may be shorter than its buffer.
func (m *edgeMessage) finish(usable context.Context, tag sennit.Tag, exact bool) error {
	defer m.view.release()
	operation, expected := sennit.Request(m.operation), max(m.data.bytes, len(m.view.bytes))
	got, err := operation.Wait(usable)
	if err != nil && err == usable.Err() {
		got, err = operation.Abandon()
		err = cmp.Or(err, usable.Err())
	}
	switch tooLong := exact && errors.Is(err, sennit.ErrTruncated); {
	case !m.incoming || err != nil && !tooLong:
		return err
	case (got.Tag^tag)&kindBits != 0:
		return fmt.Errorf("%w: it called another kind of collective", job.ErrMismatch)
	case exact && got.Len != expected:
		return fmt.Errorf("%w: it sent %d bytes, and %d were expected", job.ErrMismatch, got.Len, expected)
	}
	return m.view.store(got.Len)
}

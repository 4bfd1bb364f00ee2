package coll

import (
	"errors"
	"fmt"
)

// This file has the interpreter's steps on cells. As in a segment, a pair of ranks has two, each rank
// knows for itself which one it fills, and what is given overwrites what was there.

// An exchange is one rank's view of the cells that it has with another.
type exchange struct {
	swaps        int
	given, taken int // the latest such rounds
}

var (
	errUnposted = errors.New("it has given, and has not made that round's post")
	errUntaken  = errors.New("it has given in a round, and has not taken")
)

// ownCell gives the cell that a process is to fill for another, and its view of the two.
func (p *process) ownCell(seat int) (*post, *exchange) {
	b, size := p.board, len(p.board.members)
	if b.cells == nil {
		b.cells = make([][2]post, size*(size-1)/2)
	}
	if p.exchanges == nil {
		p.exchanges = make([]exchange, size)
	}
	low, high, x := min(p.seat, seat), max(p.seat, seat), &p.exchanges[seat]
	index := x.swaps
	if p.seat == high {
		index++
	}
	return &b.cells[high*(high-1)/2+low][index%2], x
}

func (in *interpreter) give(p *process, s *step) error {
	if s.peer == p.seat {
		return errors.New("it has no cell for itself")
	}
	cell, x := p.ownCell(s.peer)
	switch {
	case s.src.len > p.board.cellBytes:
		return fmt.Errorf("it gives %d bytes, and a cell has %d", s.src.len, p.board.cellBytes)
	case x.given > p.published:
		return errUnposted
	case x.given != x.taken:
		return errUntaken
	case in.dry:
		cell.data = p.memory(&s.src)
	default:
		cell.data = append(cell.data[:0], p.memory(&s.src)...)
	}
	p.unposted++
	x.given = p.published + 1
	cell.isCell, cell.giver, cell.round = true, p.seat, x.given
	return nil
}

func (in *interpreter) take(p *process, seat int, dst span) error {
	if seat == p.seat {
		return errors.New("it has no cell for itself")
	}
	switch _, x := p.ownCell(seat); {
	case x.given > p.published:
		return errUnposted
	case x.given == x.taken:
		return errors.New("it takes, and has not given")
	}
	return in.await(p, seat, dst.cut(0, 0), func() error {
		x := &p.exchanges[seat]
		x.swaps, x.taken = x.swaps+1, x.given
		p.untaken--
		cell, _ := p.ownCell(seat)
		switch {
		case cell.giver != seat || cell.round != x.taken:
			return errors.New("it takes what the other has not given")
		case len(cell.data) != dst.len:
			return fmt.Errorf("it takes %d bytes, and was given %d", dst.len, len(cell.data))
		}
		p.readable[seat], p.slots[dst.slot] = cell, cell.data
		return nil
	})
}

// checkCellRead checks a read of a cell that has been taken. Unlike a post, that outlasts its round.
func (p *process) checkCellRead(cell *post, part *span) error {
	if cell.giver == p.seat {
		return errors.New("it reads a cell after its next give to that rank")
	}
	if part.start < 0 || part.start+part.len > len(cell.data) {
		return fmt.Errorf("%+v overruns the %d bytes that were given", *part, len(cell.data))
	}
	return nil
}

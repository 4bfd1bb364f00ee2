package launch

import "github.com/sennit-go/sennit/internal/boot/supervised"

// mostTies bounds the launcher's memory. A job needs a register each time that a group splits into equal halves.
const mostTies = 1 << 16

// A tie is a proposal of an anchor for a group, or the answer to one.
type tie struct {
	Group  uint64
	Anchor int
}

// anchors has a write-once register for each group. None is ever forgotten, since the half that lost may ask late.
type anchors map[uint64]int

// decide answers a proposal.
func (a anchors) decide(proposed tie) *tie {
	anchor, decided := a[proposed.Group]
	switch {
	case decided:
	case len(a) >= mostTies:
		anchor = supervised.NoRegister
	default:
		anchor, a[proposed.Group] = proposed.Anchor, proposed.Anchor
	}
	return &tie{proposed.Group, anchor}
}

// BreakTie passes a rank's proposal to the launcher.
func (r *relay) BreakTie(group uint64, rank int) { r.send(report{Tie: &tie{group, rank}}) }

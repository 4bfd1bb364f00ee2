//go:build linux

package rma

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/job"
)

// A Plan is what one rank asks of a new window.
type Plan struct {
	Flavour    Flavour
	Base       datatype.Address // for Created
	Size, Unit int
	// Apart lets the parts of AllocatedShared start on pages of their own, if every rank says so.
	Apart bool
}

type regionKey [24]byte

// A card is what a rank tells all the others while they make a window.
type card struct {
	Flavour    Flavour
	Apart      bool
	Trouble    trouble
	Size, Unit int64
	Window     uint64
	Host       uint64 // the same for ranks that are to share a segment, or 0 for one that shares none
	Offer      offer
	Key        regionKey
}

type trouble uint8

const (
	cannotShare trouble = iota + 1
	noMemory
)

var troubles = [...]error{cannotShare: ErrShared, noMemory: ErrNoMemory}

// A making is a window that is being made.
type making struct {
	*Window
	parent *job.Group
	mine   card
	cards  []card
	cause  error // of this rank's trouble
}

// NewWindow is a collective of the parent. g has the same members, and is the window's own from now on.
func (s *Server) NewWindow(parent, g *job.Group, p Plan) (*Window, error) {
	w := &Window{server: s, group: g, flavour: p.Flavour, targets: make([]target, g.Size())}
	parts := make([]Part, g.Size())
	for rank := range parts {
		w.targets[rank].rank, w.targets[rank].Part = rank, &parts[rank]
	}
	w.own = &w.targets[g.Rank()]
	w.own.window = s.numbers.Add(1)
	w.own.Base, w.own.Size = p.Base, p.Size
	w.contacts.Store(new([]*contact))
	m := &making{Window: w, parent: parent, mine: card{Flavour: p.Flavour, Apart: p.Apart, Size: int64(p.Size), Unit: int64(p.Unit), Window: w.own.window}}
	if err := m.make(); err != nil {
		_ = w.close() // the first error says more
		return nil, err
	}
	w.shortcut = Shortcut{Rank: uint32(g.Rank()), Ranks: uint32(g.Size()), AllMapped: m.allMapped(), Parts: addressOf(&parts[0])}
	for rank, c := range m.cards {
		t := &w.targets[rank]
		if t.control != nil && p.Flavour != Dynamic && !gpumem.Holds(t.Base.Bytes(t.Size)) {
			t.Guard = addressOf(&t.control.guard)
		}
		if t != w.own { // the server may be reading that
			t.Size, t.window, t.key = int(c.Size), c.Window, c.Key
		}
		t.Unit = int(c.Unit)
	}
	return w, nil
}

func (m *making) make() error {
	if m.flavour == AllocatedShared {
		m.mine.Host = 1
	} else if host := process.Self().Host; host != "" && (*node.Node)(m.group.Node()).SharesMemory() {
		sum := sha256.Sum256([]byte(host))
		m.mine.Host = binary.LittleEndian.Uint64(sum[:]) | 1
	}
	err := m.share()
	if m.flavour != AllocatedShared && errors.Is(err, ErrShared) { // every rank has that error, and can do without
		_ = m.close() // nobody has opened the region
		m.freed, m.segment, m.region, m.cause = false, nil, nil, nil
		m.mine.Host, m.mine.Trouble = 0, 0
		for rank := range m.targets {
			t := &m.targets[rank]
			if t.control, t.lock = nil, nil; m.allocates() {
				t.Base = 0
			}
		}
		err = m.share()
	}
	return err
}

// exchange gives every rank all the cards, and fails on all if any has trouble.
func (m *making) exchange() error {
	mine, err := binary.Append(nil, binary.LittleEndian, &m.mine)
	if err != nil {
		return err
	}
	all := make([]byte, len(mine)*len(m.targets))
	if err := job.AllGather(forever, m.parent, mine, all); err != nil {
		return err
	}
	m.cards = make([]card, len(m.targets))
	if _, err := binary.Decode(all, binary.LittleEndian, m.cards); err != nil {
		return err
	}
	for rank, c := range m.cards {
		if c.Flavour != m.flavour || c.Size < 0 || c.Unit < 1 || int(c.Trouble) >= len(troubles) {
			return fmt.Errorf("%w: rank %d is making another flavour of window", job.ErrMismatch, rank)
		} else if c.Trouble != 0 {
			return fmt.Errorf("%w: %w", troubles[c.Trouble], cmp.Or(m.cause, fmt.Errorf("rank %d has the cause", rank)))
		}
	}
	return nil
}

func (m *making) note(t trouble, cause error) {
	if cause != nil && m.cause == nil {
		m.mine.Trouble, m.cause = t, cause
	}
}

func (m *making) allocates() bool { return m.flavour == Allocated || m.flavour == AllocatedShared }

// share has the first rank of each host offer a segment, which the others map. If the memory is the
// program's, that has only the controls.
func (m *making) share() error {
	if err := m.exchange(); err != nil {
		return err
	}
	near, sizes, alignment := m.neighbours()
	starts, bytes, err := layOut(sizes, alignment)
	m.note(noMemory, err)
	if err == nil && len(near) == 1 && !m.allocates() {
		m.own.control = new(control)
		m.own.lock = &m.own.control.lock
	} else if err == nil && len(near) == 1 {
		m.segment, err = privateSegment(bytes)
		m.note(noMemory, err)
	} else if err == nil && near[0] == m.own.rank {
		if m.segment, m.mine.Offer, err = offerSegment(bytes); err == nil {
			defer m.mine.Offer.withdraw()
		}
		m.note(cannotShare, err)
	}
	if err := m.exchange(); err != nil {
		return err
	}
	if near[0] != m.own.rank {
		m.segment, err = m.cards[near[0]].Offer.open(bytes)
		m.note(cannotShare, err)
	}
	for seat := 0; m.segment != nil && seat < len(near); seat++ {
		t, c := &m.targets[near[seat]], m.segment.control(seat)
		if t.lock = &c.lock; t == m.own || m.allocates() {
			t.control = c
		}
		if m.allocates() && (sizes[seat] > 0 || alignment == 1) {
			t.Base = datatype.Address(memory.Address(m.segment)).Add(starts[seat])
		}
	}
	return m.publish()
}

// neighbours gives the ranks that share this one's segment, their sizes, and the alignment of their parts.
func (m *making) neighbours() (near, sizes []int, alignment int) {
	for rank, c := range m.cards {
		if rank == m.own.rank || c.Host == m.mine.Host && c.Host != 0 {
			near, sizes = append(near, rank), append(sizes, int(c.Size))
		}
	}
	if !m.allocates() {
		clear(sizes)
	}
	if m.flavour == AllocatedShared && slices.ContainsFunc(m.cards, func(c card) bool { return !c.Apart }) {
		return near, sizes, 1
	}
	return near, sizes, os.Getpagesize()
}

func (m *making) allMapped() bool {
	for rank := range m.targets {
		if m.targets[rank].control == nil {
			return false
		}
	}
	return true
}

// publish opens this rank's part to the others, each of which may use it as soon as it has the last card.
func (m *making) publish() error {
	if !m.allMapped() && m.own.Size > 0 && m.cause == nil {
		m.note(noMemory, m.expose(m.own.Base.Bytes(m.own.Size)))
	}
	m.server.add(m.Window)
	return m.exchange()
}

func (m *making) expose(part []byte) (err error) {
	if err = gpumem.Settle(part); err == nil {
		gpumem.Unordered(func() { m.loan, err = gpumem.Lend(part) })
	}
	if err != nil {
		return err
	}
	if m.region, err = m.group.Node().Expose(part, sennit.ReadWrite); err == nil {
		copy(m.mine.Key[:], m.region.Key())
	}
	return err
}

package coll

import (
	"errors"
	"fmt"
	"slices"
)

// This file has the interpreter's steps on a segment. A claim waits until all of the host's ranks have
// posted the round before, which is the most that a real one may wait for.

// A board stands for a host's segment.
type board struct {
	members   []*process
	postBytes int
	cellBytes int
	cells     [][2]post // of each pair of ranks, once any has been used
	posts     []int     // how many have been published in each round
}

// A poster is a process's part in a segment.
type poster struct {
	board              *board // nil if its host has no segment
	seat               int    // its rank there
	claimed, published int    // its latest such rounds
	own                [2]*post
	readable           []*post // the post in each slot from firstPost on
	known              rankSet // the ranks that it knows to have posted the round that it has claimed
	sleptOn            rankSet
	exchanges          []exchange // with each rank, once it has had any
	unposted, untaken  int        // how many of those wait for its post, and then for its take
}

// A post is also what a cell holds.
type post struct {
	past
	round   int
	data    []byte
	written [][2]int // ranges of data
	known   rankSet  // as its poster's was
	isCell  bool
	giver   int // of a cell
}

func (b *board) admit(p *process, size int) {
	p.board, p.seat, p.readable = b, len(b.members), make([]*post, size)
	p.slots = append(p.slots, make([][]byte, size)...)
	b.members = append(b.members, p)
}

func (p *process) checkRounds() error {
	if p.claimed != p.published {
		return fmt.Errorf("rank %d has not published what it claimed", p.rank)
	}
	if p.unposted > 0 {
		return fmt.Errorf("rank %d: %w", p.rank, errUnposted)
	}
	if p.untaken > 0 {
		return fmt.Errorf("rank %d: %w", p.rank, errUntaken)
	}
	if p.board != nil && p.published != len(p.board.posts) {
		return fmt.Errorf("rank %d has gone through %d rounds, and another of its host through %d", p.rank, p.published, len(p.board.posts))
	}
	return nil
}

// checkPostSpan checks a step's use of a post, and takes note of what it writes.
func (p *process) checkPostSpan(action action, part *span, writes bool) error {
	seat, end := int(part.slot-firstPost), part.start+part.len
	if seat >= len(p.readable) {
		return fmt.Errorf("its host has no segment with a rank %d", seat)
	}
	if writes && (action == doClaim || action == doPost || action == doAwait || action == doTake) || end == 0 {
		return nil
	}
	post := p.readable[seat]
	switch {
	case action != doCopy && action != doStream && action != doCombine:
		return errors.New("only a copy or a combination may use a post")
	case writes && seat != p.seat:
		return errors.New("it writes to another's post")
	case writes && p.claimed == p.published:
		return errors.New("it writes to a post that it has published")
	case post == nil:
		return errors.New("it reads a post that it has not awaited")
	case post.isCell:
		return p.checkCellRead(post, part)
	case post.round < p.published:
		return errors.New("it reads a post after its own next publish")
	case part.start < 0 || end > len(p.slots[part.slot]):
		return fmt.Errorf("%+v overruns a post, of %d bytes", *part, len(p.slots[part.slot]))
	case writes:
		post.written = append(post.written, [2]int{part.start, end})
		return nil
	}
	for at := part.start; at < end; {
		i := slices.IndexFunc(post.written, func(r [2]int) bool { return r[0] <= at && at < r[1] })
		if i < 0 {
			return fmt.Errorf("it reads byte %d of a post, which was not written", at)
		}
		at = post.written[i][1]
	}
	return nil
}

func (in *interpreter) segmentStep(p *process, a *activation, s *step) error {
	switch b := p.board; {
	case b == nil || a.size != len(b.members) || a.rank != p.seat || b.members[0].rank != a.inGroup(0):
		return errors.New("these ranks are not those of a segment")
	case len(p.pending) > 0: // a receive would take a sleeper's wake-up, and a send could be taken for one
		return errors.New("a step on the segment comes while a transfer is pending")
	case s.action == doPublish:
		return p.publish()
	case s.action == doAwait:
		return in.await(p, s.peer, s.dst, nil)
	case s.action == doGive:
		return in.give(p, s)
	case s.action == doTake:
		return in.take(p, s.peer, s.dst)
	case s.dst.slot != firstPost+slot(p.seat):
		return errors.New("it claims another's post")
	case p.claimed != p.published:
		return errors.New("it claims twice")
	case p.untaken > 0:
		return errUntaken
	case s.dst.len > b.postBytes:
		return fmt.Errorf("a post of %d bytes is longer than the %d that the segment allows", s.dst.len, b.postBytes)
	}
	round, action, dst, src := p.published, s.action, s.dst, s.src
	for seat := 0; round > 0 && seat < a.size; seat++ {
		in.maySleep(p, seat)
	}
	return p.block(func() bool { return round == 0 || p.board.posts[round-1] == len(p.board.members) }, func() error {
		claimed := &post{round: round + 1}
		if in.dry {
			claimed.data = p.slots[scratchSlot][:dst.len]
		} else {
			claimed.data = dirty(dst.len)
		}
		p.claimed, p.known, p.own[claimed.round%2] = claimed.round, rankSet{}, claimed
		if action == doClaim {
			p.readable[p.seat], p.slots[dst.slot] = claimed, claimed.data
			return nil
		}
		if claimed.written = [][2]int{{0, src.len}}; !in.dry {
			copy(claimed.data, p.memory(&src))
		}
		return p.publish() // the executor does not put such a post in its slot
	})
}

// maySleep takes note of the connection that a wait for a post needs, unless the post is known to have been made.
func (in *interpreter) maySleep(p *process, seat int) {
	if !p.known.has(seat) && !p.sleptOn.has(seat) {
		p.sleptOn.add(seat)
		in.connect(p.board.members[seat].rank, p.rank)
	}
}

func (p *process) publish() error {
	if p.claimed == p.published {
		return errors.New("it publishes with no claim")
	}
	p.known.add(p.seat)
	p.unposted, p.untaken = 0, p.unposted
	post, b := p.own[p.claimed%2], p.board
	post.past, post.known, p.published = p.past, p.known, p.claimed
	if post.hops++; len(b.posts) < p.published {
		b.posts = append(b.posts, 0)
	}
	b.posts[p.published-1]++
	return nil
}

// await waits for a post, and then calls then, unless that is nil.
func (in *interpreter) await(p *process, seat int, dst span, then func() error) error {
	if p.claimed == 0 || seat == p.seat || dst.slot != firstPost+slot(seat) {
		return errors.New("it awaits no other rank's post of a round that it has begun")
	}
	other := p.board.members[seat]
	in.maySleep(p, seat)
	return p.block(func() bool { return other.published >= p.claimed }, func() error {
		post := other.own[p.claimed%2]
		if dst.len != 0 && dst.len != len(post.data) { // a segment tells from the length where the data is
			return fmt.Errorf("it awaits %d bytes of a post that has %d", dst.len, len(post.data))
		}
		p.follow(post.past)
		p.known.join(post.known)
		p.readable[seat], p.slots[dst.slot] = post, post.data[:dst.len:dst.len]
		if then != nil {
			return then()
		}
		return nil
	})
}

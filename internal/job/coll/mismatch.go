package coll

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/node"
)

// The methods in this file find and describe disagreements between ranks. Any goroutine may call them.

// Check compares another rank's collective with this rank's of the same number. It gives nil if they
// agree, or if this rank has yet to reach that one or has forgotten it.
func (t *Team) Check(other int, theirs Record) error {
	if theirs.Number > t.history.count() {
		return nil
	}
	ours := t.history.record(theirs.Number)
	// The count is read again, as a later collective may have overwritten the entry meanwhile.
	if ours.Tag == theirs.Tag || t.history.count()-theirs.Number >= remembered-2 {
		return nil
	}
	return t.mismatch(theirs.Number, other, fields(theirs.Fields))
}

// CheckFinal is for a rank that leaves the group. It compares the number of its collectives with
// that of a rank that has left.
func (t *Team) CheckFinal(other int, theirs Record) error {
	ours := t.Last()
	if theirs.Number == ours.Number {
		return nil
	}
	last := ours
	if theirs.Number > ours.Number {
		last = theirs
	}
	return fmt.Errorf("%w: rank %d left the group after %d collectives, and rank %d after %d; the last was %v",
		joberr.ErrMismatch, other, theirs.Number, t.rank, ours.Number, last)
}

// A Partner is a rank that may have sent this one a message of the collectives, or have been sent one.
type Partner struct {
	Rank  int
	Stray bool // it has left a message or a post that no collective has taken
}

// Partners lists the partners, and lets no other rank become one. The error is the first disagreement
// that a stray message shows.
func (t *Team) Partners(rankOf func(*sennit.Peer) int) (found []Partner, err error) {
	users := map[int]*node.Peer{}
	for _, peer := range t.space.Seal() {
		users[rankOf((*sennit.Peer)(peer))] = peer
	}
	for rank := range t.peers.All() {
		if _, sent := users[rank]; !sent {
			users[rank] = nil
		}
	}
	posts := t.strayPosts()
	for _, rank := range slices.Sorted(maps.Keys(users)) {
		if rank == t.rank || rank < 0 {
			continue
		}
		tag, stray := posts[rank]
		if peer := users[rank]; peer != nil {
			if message, found, _ := t.config.Space.TryPeek(sennit.Match{Peer: (*sennit.Peer)(peer), Ignore: sennit.AnyTag}); found {
				tag, stray = uint64(message.Tag), true
			}
		}
		if stray {
			err = cmp.Or(err, t.decode(t.history.count(), rank, tag))
		}
		found = append(found, Partner{rank, stray})
	}
	return found, err
}

// strayPosts gives, by rank, the tags of the posts that are a round ahead of this rank's last.
func (t *Team) strayPosts() map[int]uint64 {
	if !t.history.reserve() {
		return nil
	}
	tags := map[int]uint64{}
	for each := 0; t.segment != nil && each < t.host.size; each++ {
		if tag, made := t.segment.Ahead(each); made {
			tags[t.host.inGroup(each)] = tag
		}
	}
	t.becomeIdle()
	return tags
}

// StrayError describes a stray message whose tag shows no disagreement with any of this rank's collectives.
func (t *Team) StrayError(other int) error {
	return fmt.Errorf("%w: rank %d has sent a message of a collective that rank %d, which leaves after %d, never called",
		joberr.ErrMismatch, other, t.rank, t.history.count())
}

// decodeDepth is how many of the latest collectives a tag is tried against, for an error's text.
const decodeDepth = 8

// decode describes the disagreement that another rank's tag shows with the collective of this
// number or one shortly before. It gives nil if it cannot read the tag.
func (t *Team) decode(number uint64, other int, tag uint64) error {
	for back := range min(number, decodeDepth) {
		ours, before := t.history.recall(number - back)
		for _, rest := range [...]uint64{ours.rest, 0} {
			if theirs := fields(tag ^ before ^ rest); theirs.valid(t.size) && (signature{theirs, rest}) != ours {
				return t.mismatch(number-back, other, theirs)
			}
		}
	}
	return nil
}

// wrongTag describes a message that the current collective has received with another tag than its own.
func (t *Team) wrongTag(other int, tag uint64) error {
	ours := t.Last()
	if err := t.decode(ours.Number, other, tag); err != nil {
		return err
	}
	return fmt.Errorf("%w: rank %d called %v, and rank %d called something else%s", joberr.ErrMismatch, t.rank, ours, other, t.orEarlier(ours.Number))
}

// mismatch describes another rank's collective of this number, whose tag is not ours.
func (t *Team) mismatch(number uint64, other int, theirs fields) error {
	ours, _ := t.history.recall(number)
	if ours.fields == theirs {
		return fmt.Errorf("%w: rank %d and rank %d both called %v, but differ in its details or in byte order%s", joberr.ErrMismatch, t.rank, other, theirs, t.orEarlier(number))
	}
	return fmt.Errorf("%w: rank %d called %v, and rank %d called %v", joberr.ErrMismatch, t.rank, ours.fields, other, theirs)
}

func (t *Team) orEarlier(number uint64) string {
	if number < 2 {
		return ""
	}
	return fmt.Sprintf(", or they differed earlier; before this, rank %d called %v", t.rank, t.history.record(number-1))
}

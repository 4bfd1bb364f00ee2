package proto

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/sennit-go/sennit/internal/base/chain"
	"github.com/sennit-go/sennit/internal/base/shrink"
	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto/match"
)

// mostDeparted is how many departed peers a space's Close reports on.
const mostDeparted = 64

// Space is one world of tags. It exists from when this node opens it or a peer first uses it.
type Space struct {
	// Owner is the caller's.
	Owner any
	// Discarding makes a receive whose buffer is too small use up its message.
	Discarding bool
	// NeverAhead keeps the data of an announced message from being sent before it is pulled.
	NeverAhead bool
	// Unfenced says that its user has waited for the work that was queued for any device memory.
	Unfenced bool
	// Seldom says that its messages are rare and can wait some milliseconds, so a listener for them is not urgent.
	Seldom bool

	core     *Core
	id       uint64
	name     string
	opened   bool
	used     bool // a send or a receive, at either end, has had to make a flow
	sealed   bool // it takes no more peers
	closing  bool
	err      error   // set once shut
	departed []*flow // of peers that have gone with messages missing
	posted   match.Posted[Op]
	waiting  match.Waiting[Message]
	flows    chain.List[flow]

	searches        chain.List[flow]   // have a search
	gapless         bool               // it keeps no gaps
	gapped          int                // flows that have gaps
	unreported      match.Waiting[gap] // no receive from any peer has failed on them yet
	unreportedCount int
}

// spaceID names a space on the wire. The default space, whose name is empty, is 0.
func spaceID(name string) uint64 {
	if name == "" {
		return 0
	}
	sum := sha256.Sum256([]byte(name))
	return binary.LittleEndian.Uint64(sum[:]) | 1
}

// Space opens the named space. If it is among the KeptNames closed last, every operation on the result fails.
func (c *Core) Space(name string) *Space {
	id := spaceID(name)
	if c.closedNames.has[id] || c.closed != nil {
		sp := &Space{core: c, id: id, name: name, opened: true, closing: true, err: c.closed}
		if sp.err == nil {
			sp.err = sp.ClosedError()
		}
		return sp
	}
	sp := c.space(id)
	if !sp.opened {
		sp.opened, sp.name = true, name
		for fl := sp.flows.Front(); fl != nil; fl = fl.inSpace.Next() {
			fl.session.dropForeign()
		}
		for s := c.deferring.Front(); s != nil; s = s.flows.deferring.Next() {
			s.flow(sp) // its first Credit tells the peer, which may be waiting
		}
	}
	return sp
}

func (c *Core) space(id uint64) *Space {
	sp := c.spaces[id]
	if sp == nil {
		sp = &Space{core: c, id: id}
		c.spaces[id] = sp
	}
	return sp
}

// forgetIfUnused drops a space that only peers knew of, once nothing is left in it.
func (sp *Space) forgetIfUnused() {
	if !sp.opened && sp.flows.Empty() {
		shrink.Delete(&sp.core.spaces, sp.id, &sp.core.spacesPeak)
	}
}

// ClosedError gives the error for using the space after this node has closed it.
func (sp *Space) ClosedError() error {
	return fmt.Errorf("space %q is %w", sp.name, errs.ErrClosed)
}

// Seal makes the space closed to the peers that have yet to use it, and gives those that have. No
// other can have a message in it, or on the way.
func (sp *Space) Seal() (users []*Session) {
	sp.sealed = true
	for fl := sp.flows.Front(); fl != nil; fl = fl.inSpace.Next() {
		users = append(users, fl.session)
	}
	return users
}

// StartClose refuses new sends, and announced messages that no receive is waiting for. Each
// operation that it returns completes when one peer's traffic has drained. Then call Shut.
func (sp *Space) StartClose() []*Op {
	sp.closing = true
	var flushes []*Op
	for _, fl := range sp.departed {
		flushes = append(flushes, fl.session.startFlush(fl))
	}
	sp.departed = nil
	for fl := sp.flows.Front(); fl != nil; fl = fl.inSpace.Next() {
		fl.startClose(sp.ClosedError())
		flushes = append(flushes, fl.session.startFlush(fl))
	}
	return flushes
}

// Shut fails all that is left in the space with cause, drops its messages, and tells its peers.
func (sp *Space) Shut(cause error) {
	if sp.err != nil {
		return
	}
	c := sp.core
	sp.closing, sp.err = true, cause
	shrink.Delete(&c.spaces, sp.id, &c.spacesPeak)
	if c.closed == nil {
		c.closedNames.add(sp.id)
	}
	sp.failPosted(match.AnyPeer, cause)
	for fl := sp.flows.Front(); fl != nil; fl = sp.flows.Front() {
		s := fl.session
		fl.stop(cause, cause)
		fl.failCopies(cause)
		fl.failFenced(cause)
		s.failUnsent(sp, cause)
		if !s.close.requested { // its closer has been told of these, or chose to abort
			s.sends.failed.count, fl.failed.count = s.sends.failed.count-fl.failed.count, 0
		}
		fl.sayShut()
		fl.drop()
		s.checkProgress()
	}
	for _, m := range sp.waiting.List(match.AnyPeer) {
		c.unplace(m)
		c.release(m)
	}
	sp.posted, sp.waiting, sp.unreported, sp.unreportedCount = match.Posted[Op]{}, match.Waiting[Message]{}, match.Waiting[gap]{}, 0
}

func (sp *Space) failPosted(peer uint64, cause error) {
	if sp.posted.Len() == 0 {
		return
	}
	for _, op := range sp.posted.List(peer) {
		sp.core.Abandon(op, cause)
	}
}

package supervised

import (
	"context"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/boot/directory"
)

// These stand in place of an anchor, in an answer.
const (
	// NoRegister says that the launcher has no room to remember one more tie.
	NoRegister = -1
	noLauncher = -2
)

var (
	errUnsupervised = errors.New("this process was not started by the job's launcher")
	errLauncherLost = errors.New("the job's launcher was lost")
	errNoRegister   = errors.New("the job's launcher has broken as many ties as it can remember")
)

// A question is a client's request to break one group's tie.
type question struct {
	answered chan struct{}
	anchor   int
}

// BreakTie proposes a rank as the anchor of a group that has split into equal halves. It gives the first rank
// that any process has proposed for that group, and that answer never changes. The launcher reads nothing
// into either number. After an error, the proposal may or may not have been taken.
func (c *Client) BreakTie(ctx context.Context, group uint64, rank int) (anchor int, err error) {
	switch {
	case c == nil:
		return 0, errUnsupervised
	case rank < 0 || rank > directory.MostRanks:
		return 0, fmt.Errorf("an anchor is from 0 to %d, not %d", directory.MostRanks, rank)
	case ctx.Err() != nil:
		return 0, ctx.Err()
	}
	c.mu.Lock()
	q := c.questions[group]
	if q == nil {
		q = &question{answered: make(chan struct{})}
		c.questions[group] = q
		c.listening.Do(func() { go c.listen() })
		// Not on this goroutine, which must not outlast ctx if the supervisor has been stopped.
		go c.send(record{kindTie, rank, group})
	}
	c.mu.Unlock()
	select {
	case <-q.answered:
	case <-c.lost:
		return 0, errLauncherLost
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	switch q.anchor {
	case NoRegister:
		return 0, errNoRegister
	case noLauncher:
		return 0, errLauncherLost
	}
	return q.anchor, nil
}

// answer ends the question about a group. The caller holds c.mu.
func (c *Client) answer(group uint64, anchor int) {
	if q := c.questions[group]; q != nil {
		delete(c.questions, group)
		q.anchor = anchor
		close(q.answered)
	}
}

// propose asks the launcher once, for all of this host's ranks that wait. The caller holds s.mu.
func (s *Server) propose(m *member, group uint64, rank int) {
	if s.orphaned {
		s.tell(m, record{kindTie, noLauncher, group})
		return
	}
	if s.askers[group] == nil {
		s.askers[group] = map[*member]struct{}{}
		s.launcher.BreakTie(group, rank)
	}
	s.askers[group][m] = struct{}{}
}

// TieBroken passes on the launcher's answer, which is an anchor or [NoRegister].
func (s *Server) TieBroken(group uint64, anchor int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer(group, anchor)
}

// LauncherLost fails every request to break a tie, now and later.
func (s *Server) LauncherLost() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.orphaned = true
	for group := range s.askers {
		s.answer(group, noLauncher)
	}
}

func (s *Server) answer(group uint64, anchor int) {
	for m := range s.askers[group] {
		s.tell(m, record{kindTie, anchor, group})
	}
	delete(s.askers, group)
}

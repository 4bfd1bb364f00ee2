package supervised

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"
)

const root = "the root"

// A launcher records what a server passes on.
type launcher struct {
	admitted, ended, dropped chan int
	ties                     chan record
}

func (l launcher) Admitted(rank int)               { l.admitted <- rank }
func (l launcher) Dropped(rank int)                { l.dropped <- rank }
func (l launcher) Ended(rank int)                  { l.ended <- rank }
func (l launcher) BreakTie(group uint64, rank int) { l.ties <- record{kindTie, rank, group} }

// serve gives a server of ranks 2 and 3.
func serve(t *testing.T) (*Server, launcher) {
	l := launcher{make(chan int, 4), make(chan int, 4), make(chan int, 4), make(chan record, 4)}
	s, err := Listen(root, []int{2, 3}, l)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s, l
}

func value(s *Server, rank int) string { return strings.TrimPrefix(s.Entry(rank), Variable+"=") }

func TestBlameIsKnownAtTheExit(t *testing.T) {
	s, _ := serve(t)
	c := dial(value(s, 2), root, 2)
	c.Blame(7)
	c.Affected()
	c.Blame(2)
	c.Recovered()
	for _, rank := range []int{5, 1, 5, -1, 1 << 21, 99, 2, 4} {
		c.Blame(rank)
	}
	c.Affected()
	if joined, blamed, affected := s.Reaped(2); !joined || affected || !slices.Equal(blamed, []int{5, 1, 99}) {
		t.Errorf("joined is %v, affected is %v, and it blamed %v", joined, affected, blamed)
	}
	if joined, blamed, _ := s.Reaped(3); joined || blamed != nil {
		t.Errorf("for a rank that never attached, joined is %v, and it blamed %v", joined, blamed)
	}
}

func TestOnlyBlameFromBeforeACollectiveIsSurvived(t *testing.T) {
	s, _ := serve(t)
	c := dial(value(s, 2), root, 2)
	c.Blame(7)
	c.Survived(c.Blames())
	if c.Blames() != 0 {
		t.Error("blame stands after it was survived")
	}
	c.Blame(5)
	before := c.Blames()
	c.Blame(2)
	c.BlameEarlier(1)
	c.Survived(before)
	if _, blamed, _ := s.Reaped(2); !slices.Equal(blamed, []int{5, 1}) {
		t.Errorf("it blamed %v", blamed)
	}
}

func TestOnlyTheRankAttaches(t *testing.T) {
	s, _ := serve(t)
	for what, c := range map[string]*Client{
		"another rank":        dial(value(s, 2), root, 3),
		"another job":         dial(value(s, 2), "another root", 2),
		"another host's rank": dial(value(s, 4), root, 4),
		"no supervisor":       dial("", root, 2),
	} {
		if c != nil {
			t.Errorf("%s attached", what)
		}
		c.Blame(1)
		c.Recovered()
		if c.Exited(1) != nil {
			t.Errorf("%s can hear of an exit", what)
		}
	}
	if first, second := dial(value(s, 2), root, 2), dial(value(s, 2), root, 2); first == nil || second != nil {
		t.Errorf("two processes of one rank got %v and %v", first, second)
	}
}

func TestExitsAreHeardBeforeAndAfterAsking(t *testing.T) {
	s, _ := serve(t)
	c := dial(value(s, 2), root, 2)
	if c.Blame(-1); c.Exited(-1) != nil || c.Blames() != 0 {
		t.Error("a process that the launcher did not start is watched, or blamed")
	}
	s.Exited(0)
	alive, later := c.Exited(5), c.Exited(6)
	<-c.Exited(0)
	s.Exited(6)
	<-later
	select {
	case <-alive:
		t.Error("rank 5 has not exited")
	default:
	}
}

func TestWrapperThatExitsIsNotTheRank(t *testing.T) {
	s, l := serve(t)
	c := dial(value(s, 2), root, 2)
	if s.Reaped(2); len(l.ended) != 0 {
		t.Fatal("the process that joined still runs")
	}
	if err := c.conn.Close(); err != nil {
		t.Fatal(err)
	}
	if rank := <-l.ended; rank != 2 {
		t.Errorf("rank %d ended", rank)
	}
}

func TestAReplacementIsEitherAdmittedOrDismissed(t *testing.T) {
	s, l := serve(t)
	s.Expect(8)
	s.Expect(9)
	first, admitted := dial(value(s, 2), root, 2), dial(value(s, 8), root, 8)
	if rank := <-l.admitted; rank != 8 || s.Dismiss(8) {
		t.Errorf("rank %d was admitted, or rank 8 was dismissed after that", rank)
	}
	if !s.Dismiss(9) || dial(value(s, 9), root, 9) != nil || <-l.ended != 9 {
		t.Error("rank 9 was not dismissed")
	}
	admitted.Exited(2)
	if err := admitted.conn.Close(); err != nil {
		t.Fatal(err)
	}
	s.Exited(<-l.ended)
	<-first.Exited(8)
	s.Reaped(8)
	s.Reaped(9)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.ranks) != 2 || len(s.watchers[2]) != 0 {
		t.Errorf("the server still holds the ranks %v, and the watchers %v", s.ranks, s.watchers)
	}
}

func TestAClientThatIsNoLongerUsedStaysOpen(t *testing.T) {
	s, _ := serve(t)
	client := weak.Make(dial(value(s, 2), root, 2))
	runtime.GC()
	if client.Value() == nil {
		t.Error("the client was collected, which closes its socket")
	}
}

func TestDroppedRankIsPassedOnOnceBeforeTheExit(t *testing.T) {
	s, l := serve(t)
	for _, rank := range []int{2, 3} {
		c := dial(value(s, rank), root, rank)
		c.Dropped(-1)
		c.Dropped(7)
		s.Reaped(rank)
	}
	if count := len(l.dropped); count != 1 || <-l.dropped != 7 {
		t.Errorf("%d ranks were passed on, want rank 7 alone", count)
	}
}

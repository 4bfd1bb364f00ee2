package agree

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var (
	firstSeed = flag.Uint64("seed", 0, "start from this seed")
	seedCount = flag.Uint64("seeds", 40_000, "how many schedules to try")
)

// A link is what one member has yet to hear of another: its messages, and then perhaps its failure.
type link struct {
	queue         []Message
	cut           bool // nothing more gets in
	watched, told bool
}

type host struct {
	*Member
	s             *schedule
	rank          int
	links         []link // from each other member
	flag          bool
	started, dead bool
	asking        bool // it waits for the arbiter
	left          bool // after it had finished
}

func (h *host) Send(to int, m Message) {
	if l := &h.s.hosts[to].links[h.rank]; !l.cut {
		l.queue = append(l.queue, m)
	}
}

func (h *host) Watch(rank int) { h.links[rank].watched = true }

func (h *host) BreakTie() bool {
	h.asking = h.s.arbiter
	return h.asking
}

// A schedule takes the steps of one agreement in a random order, with faults among them.
type schedule struct {
	*rand.Rand
	hosts   []*host
	cuts    bool // its faults are cut links, and not deaths
	arbiter bool
	anchor  *int
	log     []string
	keep    bool
}

func (s *schedule) note(format string, args ...any) {
	if s.keep {
		s.log = append(s.log, fmt.Sprintf(format, args...))
	}
}

// sever ends a link. Unless its sender left in good order, the last messages may be lost.
func (s *schedule) sever(from, to int, lossy bool) {
	l := &s.hosts[to].links[from]
	if !l.cut && lossy {
		l.queue = l.queue[:s.IntN(len(l.queue)+1)]
	}
	l.cut = true
}

func (s *schedule) stop(h *host, lossy bool) {
	s.note("%d stops, lossy %v", h.rank, lossy)
	h.dead, h.left = true, !lossy
	for to := range s.hosts {
		s.sever(h.rank, to, lossy)
	}
}

func (s *schedule) fault() {
	a, b := s.IntN(len(s.hosts)), s.IntN(len(s.hosts))
	if s.IntN(2) == 0 { // the likely leader
		a = max(0, slices.IndexFunc(s.hosts, func(h *host) bool { return !h.dead }))
	}
	if !s.cuts {
		if !s.hosts[a].dead {
			s.stop(s.hosts[a], true)
		}
		return
	}
	side := s.Uint64()
	for from := range s.hosts {
		for to := range s.hosts {
			if side%2 == 0 && side>>(from+1)&1 != side>>(to+1)&1 || from != to && (from == a && to == b || from == b && to == a) {
				s.note("%d is cut from %d", from, to)
				s.sever(from, to, true)
			}
		}
	}
}

// step does one of the things that can happen next, and reports whether there was any.
func (s *schedule) step(slow int) bool {
	var ready [][2]int
	for to, h := range s.hosts {
		for from := range h.links {
			l := &h.links[from]
			if !h.dead && (len(l.queue) > 0 || l.cut && l.watched && !l.told || from == to && (!h.started || h.asking)) {
				ready = append(ready, [2]int{from, to})
			}
		}
	}
	if len(ready) == 0 {
		return false
	}
	next := ready[s.IntN(len(ready))]
	for tries := 0; tries < 4 && slices.Contains(next[:], slow); tries++ {
		next = ready[s.IntN(len(ready))]
	}
	from, h := next[0], s.hosts[next[1]]
	if s.IntN(16) == 0 {
		h.Suspect(s.IntN(len(s.hosts)))
	}
	switch l := &h.links[from]; {
	case from == h.rank && h.asking:
		if h.asking = false; s.IntN(8) == 0 {
			h.Anchor(-1)
			break
		}
		s.anchor = cmp.Or(s.anchor, &h.rank)
		s.note("%d hears that %d is the anchor", h.rank, *s.anchor)
		h.Anchor(*s.anchor)
	case from == h.rank:
		s.note("%d starts with %v", from, h.flag)
		h.started = true
		h.Start(Vote{Veto: !h.flag, Offer: []byte{byte(h.rank)}}, false)
	case len(l.queue) > 0:
		m := l.queue[0]
		l.queue = l.queue[1:]
		s.note("%d gets %+v from %d", h.rank, m, from)
		h.Receive(from, m)
	default:
		s.note("%d learns that %d has failed", h.rank, from)
		l.told = true
		evidence := None
		if s.hosts[from].dead {
			evidence = Indirect + Evidence(s.IntN(2))
		}
		h.Failed(from, evidence)
	}
	if _, finished := h.Result(); finished && h.started && !s.cuts && s.IntN(4) == 0 {
		s.stop(h, false)
	}
	return true
}

func play(seed uint64, keep bool) *schedule {
	s := &schedule{Rand: rand.New(rand.NewPCG(seed, 0)), cuts: seed%2 == 0, keep: keep}
	size, fan := 1+s.IntN(12), []int{2, 3, Fan}[s.IntN(3)]
	if s.arbiter = s.IntN(2) == 0; seed%101 == 0 {
		size += s.IntN(30)
	}
	s.note("the fan is %d", fan)
	for rank := range size {
		h := &host{s: s, rank: rank, links: make([]link, size), flag: s.IntN(2*size) != 0}
		h.Member = New(rank, Tree{size, fan}, h)
		// Another agreement may be watching.
		for from := range h.links {
			h.links[from].watched = from != rank && s.IntN(4) == 0
		}
		s.hosts = append(s.hosts, h)
	}
	slow := s.IntN(2 * size)
	for faults := s.IntN(size + 1); ; {
		if faults > 0 && s.IntN(4*size) == 0 {
			faults--
			s.fault()
		} else if !s.step(slow) {
			return s
		}
	}
}

func (s *schedule) judge() (refused bool, _ error) {
	var decided *Outcome
	for _, h := range s.hosts {
		outcome, finished := h.Result()
		switch {
		case !finished && !h.dead:
			return false, fmt.Errorf("%d never finishes", h.rank)
		case !finished:
		case outcome == nil && !s.cuts:
			return false, fmt.Errorf("%d has no majority, though every failure was proven", h.rank)
		case outcome == nil:
			refused = true
		case decided != nil && !reflect.DeepEqual(decided, outcome):
			return false, fmt.Errorf("%d decided %v, and another %v", h.rank, outcome, decided)
		default:
			decided = outcome
		}
	}
	if decided == nil {
		return refused, nil
	}
	all, present := true, 0
	for _, h := range s.hosts {
		if decided.Has(h.rank) {
			all, present = all && h.flag, present+1
		}
		if decided.Has(h.rank) && !h.started || !decided.Has(h.rank) && !s.cuts && (!h.dead || h.left) {
			return false, fmt.Errorf("%v is wrong about %d", decided, h.rank)
		}
	}
	if all == decided.Veto || s.cuts && 2*present < len(s.hosts) || !decided.Has(int(decided.Offer[0])) {
		return false, fmt.Errorf("%v has the wrong flag, or is no majority", decided)
	}
	return refused, nil
}

func TestSchedules(t *testing.T) {
	refusals := uint64(0)
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		refused, err := play(seed, false).judge()
		if err != nil {
			s := play(seed, true)
			t.Fatalf("seed %d, %d members: %v\n%s", seed, len(s.hosts), err, strings.Join(s.log, "\n"))
		} else if refused {
			refusals++
		}
	}
	if *seedCount >= 1000 && (refusals == 0 || refusals > *seedCount/3) {
		t.Errorf("in %d schedules of %d, a member had no majority", refusals, *seedCount)
	}
}

type silent struct{}

func (silent) Send(int, Message) {}
func (silent) Watch(int)         {}
func (silent) BreakTie() bool    { return false }

func TestIndirectEvidenceCountsOnlyWithoutDoubt(t *testing.T) {
	for _, each := range []struct {
		others         []Evidence
		doubt, decides bool
	}{
		{[]Evidence{Indirect, Indirect}, false, true},
		{[]Evidence{Direct, Direct}, true, true},
		{[]Evidence{Direct, Indirect, Indirect}, true, false},
		{[]Evidence{Direct, None, Indirect}, false, false},
		{[]Evidence{Direct, None}, false, true}, // a tie
	} {
		m := New(0, Tree{1 + len(each.others), Fan}, silent{})
		for i, evidence := range each.others {
			m.Failed(1+i, evidence)
		}
		m.Start(Vote{}, each.doubt)
		if outcome, finished := m.Result(); !finished || (outcome != nil) != each.decides {
			t.Errorf("%+v gave %v, %v", each, outcome, finished)
		}
	}
}

// A network delivers each message at once, and counts the members that each has talked to.
type network struct {
	members []*Member
	queue   []func()
	talked  []map[int]bool
	dead    func(rank int) bool
}

type endpoint struct {
	*network
	rank int
}

func (e endpoint) Send(to int, m Message) {
	if !e.dead(to) {
		e.talked[e.rank][to], e.talked[to][e.rank] = true, true
		e.queue = append(e.queue, func() { e.members[to].Receive(e.rank, m) })
	}
}

func (e endpoint) Watch(rank int) {
	if e.dead(rank) {
		e.queue = append(e.queue, func() { e.members[e.rank].Failed(rank, None) })
	}
}

func (endpoint) BreakTie() bool { return false }

func TestNoMemberOfALargeGroupTalksToMany(t *testing.T) {
	const size = 3000
	for name, each := range map[string]struct {
		dead          func(rank int) bool
		decides       bool
		most, average int
	}{
		"none":           {func(int) bool { return false }, true, 30, 2},
		"the first 100":  {func(rank int) bool { return rank < 100 }, true, 30, 2},
		"every 24th":     {func(rank int) bool { return rank%24 == 0 }, true, 30, 2},
		"the upper 2000": {func(rank int) bool { return rank >= 1000 }, false, 60, 3},
	} {
		n := &network{dead: each.dead}
		for rank := range size {
			n.members, n.talked = append(n.members, New(rank, Tree{size, Fan}, endpoint{n, rank})), append(n.talked, map[int]bool{})
			if !n.dead(rank) {
				n.queue = append(n.queue, func() { n.members[rank].Start(Vote{}, false) })
			}
		}
		for i := 0; i < len(n.queue); i++ {
			n.queue[i]()
		}
		total := 0
		for rank, m := range n.members {
			outcome, finished := m.Result()
			if total += len(n.talked[rank]); !n.dead(rank) && (!finished || (outcome != nil) != each.decides || each.decides && !outcome.Has(rank) || len(n.talked[rank]) > each.most) {
				t.Fatalf("with %s dead, member %d has talked to %d, and has the result %v, %v", name, rank, len(n.talked[rank]), outcome != nil, finished)
			}
		}
		if total > each.average*size || len(n.queue) > 20*size {
			t.Errorf("with %s dead, there were %d connections and %d steps", name, total/2, len(n.queue))
		}
	}
}

func TestMalformedMessagesChangeNoOutcome(t *testing.T) {
	var far Outcome
	far.Failed.Add(1000)
	m := New(0, Tree{2, Fan}, silent{})
	m.Start(Vote{}, false)
	for _, kind := range []Kind{Query, Propose, Decide, "other"} {
		m.Receive(1, Message{Kind: kind, Ballot: -1, End: 1 << 40, Outcome: &far})
		m.Receive(1, Message{Kind: kind, Ballot: 7})
	}
	if _, finished := m.Result(); finished {
		t.Fatal("it has finished")
	}
	m.Receive(1, Message{Kind: State, End: 2, Report: &Report{Accepted: &far}})
	if outcome, _ := m.Result(); outcome == nil || !outcome.Has(0) || outcome.Has(1) || !outcome.Has(1000) {
		t.Errorf("the outcome is %+v", outcome)
	}
}

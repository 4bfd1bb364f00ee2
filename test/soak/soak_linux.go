package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/rpc"
	"time"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
	"github.com/sennit-go/sennit/internal/testing/netlab"
)

const (
	// stallLimit is how long a worker may make no progress, and a rank take to come to rest.
	stallLimit = 90 * time.Second
	lostAfter  = 30 * time.Second
	tickEvery  = 100 * time.Millisecond

	longestRound = time.Minute
	leastRounds  = 2

	// Slow links keep transfers under way for long enough that faults fall in them.
	megabits = 200
	paths    = 2 // between each pair of hosts
)

// hostOf gives each rank's host.
var hostOf = []int{0, 0, 1, 2}

// A soak is the controller, which runs on one goroutine.
type soak struct {
	faultlab.Reporter
	clock
	out          io.Writer
	rng          *rand.Rand
	hosts        []*netlab.Host
	ranks        []*rankProcess
	addrs        []string
	visitors     []*visitorProcess
	visitorCount int
	counts       map[string]int // the faults, and the work of the visitors that have gone
}

func run(r faultlab.Reporter, out io.Writer, length time.Duration, seed uint64) {
	s := &soak{Reporter: r, out: out, rng: rand.New(rand.NewPCG(seed, 0)), counts: map[string]int{}}
	s.build()
	s.join()
	rounds := max(leastRounds, int((length+longestRound-1)/longestRound))
	fmt.Fprintf(out, "seed %d: %d rounds of %v. Figures are at rest, with the round's highest in brackets.\n%s\n", seed, rounds, length/time.Duration(rounds), heading)
	for round := range rounds {
		s.work(length / time.Duration(rounds))
		s.drain()
		s.measure(round)
	}
	s.leave()
	s.total()
}

func (s *soak) build() {
	lab := netlab.New(s)
	switches := [paths]*netlab.Switch{lab.Switch(), lab.Switch()}
	for i, name := range []string{"a", "b", "c"} {
		host := lab.Host(name)
		for path, each := range switches {
			each.Plug(host.Port(fmt.Sprint("eth", path), fmt.Sprintf("10.0.%d.%d/24", path, i+1))).A.Shape(megabits)
		}
		s.hosts = append(s.hosts, host)
	}
}

func (s *soak) join() {
	s.addrs = make([]string, len(hostOf))
	var joins []*rpc.Call
	for i, host := range hostOf {
		p := &rankProcess{process: s.start(s.hosts[host], "Rank", fmt.Sprint("rank ", i))}
		s.ranks = append(s.ranks, p)
		p.unjoined = ask[Sample](p.process, "Sample", true)
		joins = append(joins, p.Begin("Join", Place{i, len(hostOf), "10.0.0.1:7000"}, &s.addrs[i]))
	}
	for i, p := range s.ranks {
		p.finish(joins[i])
	}
	for i, p := range s.ranks {
		for to, got := range ask[[]string](p.process, "WarmUp", none) {
			if (got == "tcp") != (hostOf[i] != hostOf[to]) {
				s.Fatalf("rank %d reaches rank %d by %s", i, to, got)
			}
		}
	}
}

func (s *soak) everyone() (all []*process) {
	for _, p := range s.ranks {
		all = append(all, p.process)
	}
	for _, p := range s.visitors {
		all = append(all, p.process)
	}
	return all
}

// poll checks every process, updates the ranks' peaks, and reports whether any worker is running.
func (s *soak) poll() (busy bool) {
	for _, p := range s.everyone() {
		busy = p.checkWorkers() || busy
	}
	for _, p := range s.ranks {
		if p.thawAt == 0 {
			p.peak = p.peak.atLeast(ask[Sample](p.process, "Sample", false))
		}
	}
	return busy
}

// work runs the job under faults.
func (s *soak) work(length time.Duration) {
	seed := s.rng.Uint64()
	for _, p := range s.ranks {
		p.peak = Sample{}
		p.do("Work", seed)
	}
	end := s.now() + length
	for tick := 0; s.now() < end; tick++ {
		time.Sleep(tickEvery)
		s.thaw()
		s.replaceVisitors(end)
		s.injectFaults(length)
		if tick%5 == 0 {
			s.poll()
		}
	}
}

// drain ends the faults, and waits until every message has been accounted for and all visitors have gone.
func (s *soak) drain() {
	for _, p := range s.everyone() {
		p.thaw()
	}
	for _, p := range s.visitors {
		p.leaveAt = 0
	}
	for _, p := range s.ranks {
		p.do("Stop", none)
	}
	for busy := true; busy; time.Sleep(tickEvery) {
		s.replaceVisitors(0)
		busy = s.poll() || len(s.visitors) > 0
	}
}

// measure compares each rank at rest with how it was after the first round.
func (s *soak) measure(round int) {
	for i, p := range s.ranks {
		var last Sample
		p.awaitSample(func(now Sample) error {
			before := last
			last = now
			switch {
			case now.MissingPaths > 0:
				return fmt.Errorf("%d of its paths have not come back", now.MissingPaths)
			case now.Goroutines != before.Goroutines || now.Descriptors != before.Descriptors || now.Segments != before.Segments:
				return fmt.Errorf("it keeps changing, from %+v to %+v", before, now)
			case round == 0:
				p.first = now
			}
			return now.beyond(p.first)
		})
		fmt.Fprintf(s.out, "%5d  %4d %s\n", round+1, i, last.row(p.peak))
	}
}

// leave ends the job, after which a rank must hold no more than it did before it joined.
func (s *soak) leave() {
	for _, i := range s.rng.Perm(len(s.ranks)) {
		p := s.ranks[i]
		p.do("Leave", none)
		p.awaitSample(func(now Sample) error { return now.holdsMore(p.unjoined, 0) })
		p.checkWorkers()
	}
}

func (s *soak) total() {
	for _, p := range s.ranks {
		s.count(p.process)
	}
	for _, what := range counted {
		fmt.Fprintf(s.out, "%14d %s\n", s.counts[what], what)
		if s.counts[what] == 0 {
			s.Errorf("there were no %s: the run shows nothing about them", what)
		}
	}
}

func (s *soak) count(p *process) {
	for what, n := range p.counts {
		s.counts[what] += n
	}
}

package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"
)

const (
	visitorsAtOnce = 3
	longestStay    = 8 * time.Second
	// longestFreeze is long enough to make a peer Stalled. It must be well under lostAfter, after which a
	// frozen visitor that was reset, and cannot be redialled, would be lost.
	longestFreeze = 4 * time.Second
)

// injectFaults may reset sockets or freeze a process. Each kind happens early on, however short the soak.
func (s *soak) injectFaults(round time.Duration) {
	if s.rng.IntN(10) == 0 || s.counts[resets] == 0 {
		var filter []string
		if path := s.rng.IntN(paths + 1); path < paths {
			filter = []string{"src", fmt.Sprintf("10.0.%d.0/24", path)}
		}
		n, err := s.hosts[s.rng.IntN(len(s.hosts))].Reset(filter...)
		s.check(err)
		s.counts[resets] += n
	}
	everyone := s.everyone()
	if p := everyone[s.rng.IntN(len(everyone))]; p.thawAt == 0 && (s.rng.IntN(20) == 0 || s.counts[freezes] == 0) {
		s.check(p.Signal(syscall.SIGSTOP))
		p.thawAt = s.now() + s.upTo(min(longestFreeze, round/4))>>s.rng.IntN(3)
		s.counts[freezes]++
	}
}

func (s *soak) upTo(most time.Duration) time.Duration {
	return 1 + time.Duration(s.rng.Int64N(int64(most)))
}

func (s *soak) thaw() {
	for _, p := range s.everyone() {
		if s.now() >= p.thawAt {
			p.thaw()
		}
	}
}

// replaceVisitors ends the visitors whose time is up, and starts others until the round's end.
func (s *soak) replaceVisitors(end time.Duration) {
	s.visitors = slices.DeleteFunc(s.visitors, s.retire)
	left := end - s.now()
	if len(s.visitors) == visitorsAtOnce || left <= 0 {
		return
	}
	s.visitorCount++
	length := s.upTo(min(longestStay, left))
	visits := VisitPlan{Seed: s.rng.Uint64(), Ranks: s.addrs, ToBeKilled: s.visitorCount%2 == 0}
	visits.DialOnly = s.rng.IntN(3) == 0
	host := s.hosts[s.rng.IntN(len(s.hosts))]
	p := s.start(host, "Visitor", fmt.Sprintf("visitor %d on %s (%+v)", s.visitorCount, host.Name, struct{ DialOnly, ToBeKilled bool }{visits.DialOnly, visits.ToBeKilled}))
	p.do("Work", visits)
	s.visitors = append(s.visitors, &visitorProcess{p, visits.ToBeKilled, s.now() + length})
}

// retire kills or stops a visitor whose time is up, and reports whether it has gone.
func (s *soak) retire(p *visitorProcess) bool {
	switch {
	case s.now() < p.leaveAt:
		return false
	case p.toBeKilled: // frozen or not
		p.checkWorkers()
		s.counts[kills]++
	case p.thawAt != 0:
		return false
	default:
		p.do("Stop", none)
		if p.checkWorkers() {
			return false
		}
	}
	p.End()
	s.count(p.process)
	return true
}

package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
)

const (
	visitorsAtOnce = 3
	longestTour    = 8 * time.Second
	// longestFreeze is well over what makes a peer Stalled, and well under lostAfter, which decides
	// for a frozen visitor that was reset and cannot be redialled.
	longestFreeze = 4 * time.Second
)

// strike may reset sockets or freeze a process. Each kind happens early on, however short the soak.
func (s *soak) strike(round time.Duration) {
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

// turnVisitors ends the visitors whose time is up, and starts others until the round's end.
func (s *soak) turnVisitors(end time.Duration) {
	s.visitors = slices.DeleteFunc(s.visitors, s.dismiss)
	left := end - s.now()
	if len(s.visitors) == visitorsAtOnce || left <= 0 {
		return
	}
	s.tours++
	length := s.upTo(min(longestTour, left))
	tour := Tour{Seed: s.rng.Uint64(), Ranks: s.addrs, Doomed: s.tours%2 == 0}
	tour.DialOnly = s.rng.IntN(3) == 0
	host := s.hosts[s.rng.IntN(len(s.hosts))]
	p := s.start(host, "Visitor", fmt.Sprintf("visitor %d on %s (%+v)", s.tours, host.Name, struct{ DialOnly, Doomed bool }{tour.DialOnly, tour.Doomed}))
	p.doomed, p.leaveAt = tour.Doomed, s.now()+length
	ask[faultlab.None](p, "Work", tour)
	s.visitors = append(s.visitors, p)
}

// dismiss reports whether the visitor has gone.
func (s *soak) dismiss(p *process) bool {
	switch {
	case s.now() < p.leaveAt:
		return false
	case p.doomed: // frozen or not
		p.look()
		s.counts[kills]++
	case p.thawAt != 0:
		return false
	default:
		if ask[faultlab.None](p, "Stop", none); p.look() {
			return false
		}
	}
	p.End()
	s.count(p)
	return true
}

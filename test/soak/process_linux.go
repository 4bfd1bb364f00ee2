package main

import (
	"fmt"
	"net/rpc"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
	"github.com/sennit-go/sennit/internal/testing/netlab"
)

var none faultlab.None

// A process is the controller's handle on a rank or a visitor.
type process struct {
	*faultlab.Child
	soak    *soak
	counts  map[string]int
	workers map[string]progress
	thawAt  time.Duration // or 0, if it is not frozen
}

type rankProcess struct {
	*process
	unjoined, first, peak Sample // before it joined, after the first round, and the highest in this one
}

type visitorProcess struct {
	*process
	toBeKilled bool
	leaveAt    time.Duration
}

// progress is a worker's latest step, and when that was first seen.
type progress struct {
	step int
	at   time.Duration
}

func (s *soak) start(host *netlab.Host, service, name string) *process {
	return &process{Child: faultlab.StartChild(s, host, service, name, 0, "SENNIT_LOST_AFTER="+lostAfter.String()), soak: s}
}

func (s *soak) check(err error) {
	if err != nil {
		s.Fatalf("%v", err)
	}
}

// failWithStacks fails the soak, with the goroutines of every process.
func (s *soak) failWithStacks(format string, args ...any) {
	s.Errorf("after %v: %s", s.now().Round(time.Second), fmt.Sprintf(format, args...))
	for _, p := range s.everyone() {
		_ = p.Signal(syscall.SIGSTOP) // so that none sees another's exit, and changes its state
	}
	for _, p := range s.everyone() {
		p.DumpStacks()
	}
	s.Fatalf("each process was ended, to show its goroutines")
}

func (p *process) finish(call *rpc.Call) {
	for began := p.soak.now(); p.soak.now()-began < stallLimit; {
		select {
		case <-call.Done:
			if call.Error != nil {
				p.soak.Fatalf("%s: %s: %v", p.Name, call.ServiceMethod, call.Error)
			}
			return
		case <-time.After(tickEvery):
		}
	}
	p.soak.failWithStacks("%s: %s has not returned", p.Name, call.ServiceMethod)
}

func ask[Result any](p *process, method string, argument any) (result Result) {
	p.finish(p.Begin(method, argument, &result))
	return result
}

func (p *process) do(method string, argument any) { ask[faultlab.None](p, method, argument) }

func (p *process) thaw() {
	if p.thawAt != 0 {
		p.soak.check(p.Signal(syscall.SIGCONT))
		p.thawAt = 0
	}
}

// checkWorkers fails the soak if a worker has failed or stalled, and reports whether any is still running.
func (p *process) checkWorkers() (busy bool) {
	if p.thawAt != 0 {
		return true
	}
	report := ask[Report](p, "Report", none)
	now, workers := p.soak.now(), map[string]progress{}
	if report.Failure != "" {
		p.soak.Fatalf("after %v: %s: %s", now.Round(time.Second), p.Name, report.Failure)
	}
	for name, step := range report.Steps {
		workers[name] = p.workers[name]
		if workers[name].step != step {
			workers[name] = progress{step, now}
		} else if now-workers[name].at > stallLimit {
			p.soak.failWithStacks("%s: %s: no progress for %v", p.Name, name, stallLimit)
		}
	}
	p.counts, p.workers = report.Counts, workers
	return len(workers) > 0
}

// awaitSample waits for a sample that passes the test, since a rank takes a while to free what it no longer needs.
func (p *process) awaitSample(test func(Sample) error) {
	for began := p.soak.now(); ; time.Sleep(tickEvery) {
		if err := test(ask[Sample](p, "Sample", true)); err == nil {
			return
		} else if p.soak.now()-began > stallLimit {
			p.soak.failWithStacks("%s has not come to rest: %v", p.Name, err)
		}
	}
}

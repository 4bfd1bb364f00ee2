package main

import (
	"fmt"
	"maps"
	"sync"
)

// What a process counts. A soak in which any of these stays at zero has failed.
const (
	messages      = "messages"
	messageBytes  = "bytes in them"
	cancellations = "cancellations"
	collectives   = "collectives"
	streams       = "streams"
	calls         = "calls"
	closes        = "visitors that closed"
	losses        = "visitors lost"
	resets        = "sockets reset"
	resumes       = "links resumed"
	freezes       = "freezes"
	kills         = "kills"
)

var counted = []string{messages, messageBytes, cancellations, collectives, streams, calls, closes, losses, resets, resumes, freezes, kills}

// A Report is what a process says of its work.
type Report struct {
	Counts map[string]int
	// Steps has a number for each worker that is running, which changes as it gets on.
	Steps   map[string]int
	Failure string // the first
}

// A tally runs a process's workers, and keeps its report.
type tally struct {
	mu     sync.Mutex
	report Report
}

func newTally() *tally {
	return &tally{report: Report{Counts: map[string]int{}, Steps: map[string]int{}}}
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report.Counts[what] += n
}

func (t *tally) fail(where string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil && t.report.Failure == "" {
		t.report.Failure = fmt.Sprintf("%s: %v", where, err)
	}
}

// start runs a worker, which must call step now and then. No other running one has its name.
func (t *tally) start(name string, work func(step func()) error) {
	step := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.report.Steps[name]++
	}
	step()
	go func() {
		t.fail(name, work(step))
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.report.Steps, name)
	}()
}

func (t *tally) snapshot() Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Report{maps.Clone(t.report.Counts), maps.Clone(t.report.Steps), t.report.Failure}
}

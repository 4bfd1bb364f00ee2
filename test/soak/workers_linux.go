package main

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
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

// workers runs a process's workers, and keeps their report. Its exported methods are called by net/rpc.
type workers struct {
	stop atomic.Bool

	mu     sync.Mutex
	report Report
}

func newWorkers() *workers {
	return &workers{report: Report{Counts: map[string]int{}, Steps: map[string]int{}}}
}

func (w *workers) add(what string, n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.report.Counts[what] += n
}

func (w *workers) fail(where string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && w.report.Failure == "" {
		w.report.Failure = fmt.Sprintf("%s: %v", where, err)
	}
}

// start runs a worker, which must call step now and then. No other running one has its name.
func (w *workers) start(name string, work func(step func()) error) {
	step := func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.report.Steps[name]++
	}
	step()
	go func() {
		w.fail(name, work(step))
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.report.Steps, name)
	}()
}

// more returns a worker's loop condition, which also counts as a step.
func (w *workers) more(step func()) func() bool {
	return func() bool {
		step()
		return !w.stop.Load()
	}
}

// Stop asks the workers to finish.
func (w *workers) Stop(_ faultlab.None, _ *faultlab.None) error {
	w.stop.Store(true)
	return nil
}

func (w *workers) Report(_ faultlab.None, report *Report) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	*report = Report{maps.Clone(w.report.Counts), maps.Clone(w.report.Steps), w.report.Failure}
	return nil
}

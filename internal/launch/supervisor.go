package launch

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A supervisor owns the processes of one host. All its fields belong to the goroutine of Supervise.
type supervisor struct {
	relay   *relay
	family  family
	task    *task
	program string
	input   chan []byte // for rank 0

	starting bool
	started  int
	running  map[int]int // rank by process id
}

// Supervise does a launcher's orders from standard input, and reports on standard output. It takes
// over the process, and returns when no rank or descendant is left.
func Supervise(ctx context.Context) error {
	runtime.LockOSThread() // ranks are killed when the thread that started them ends

	// Caught and not ignored, because the ranks would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)

	s := &supervisor{running: make(map[int]int), input: make(chan []byte, inputWindow)}
	if err := s.family.found(); err != nil {
		return err
	}
	if _, err := fmt.Print(greeting, protocol, "\n"); err != nil {
		return err
	}
	var err error
	if s.relay, err = startRelay(os.Stdout); err != nil {
		return err
	}
	s.relay.send(report{CPUs: runtime.NumCPU()})
	s.serve(ctx, readOrders(), deaths)
	if !s.end(deaths) {
		s.relay.send(report{Survivors: true})
	}
	s.relay.finish()
	return nil
}

func readOrders() <-chan order {
	orders := make(chan order)
	go func() {
		defer close(orders)
		for decoder := gob.NewDecoder(os.Stdin); ; {
			var o order
			if decoder.Decode(&o) != nil {
				return
			}
			orders <- o
		}
	}()
	return orders
}

// serve returns when the ranks have ended, or are to be ended.
func (s *supervisor) serve(ctx context.Context, orders <-chan order, deaths <-chan os.Signal) {
	always := make(chan struct{})
	close(always)
	var lingered <-chan time.Time
	for {
		// Ranks start one a turn, so that an early failure is seen in its order, and stops the rest.
		var startNext <-chan struct{}
		if s.starting && s.started < s.task.Count {
			startNext = always
		}
		select {
		case <-ctx.Done():
			s.refuse(statusFailed, errors.New("its supervisor was told to end, by a signal"))
			return
		case <-lingered:
			return
		case o, ok := <-orders:
			if !ok || !s.obey(o) {
				return
			}
		case <-startNext:
			if err := s.startRank(); err != nil {
				s.refuse(runStatus(err), err)
				return
			}
		case <-deaths:
			anyLeft := s.reap()
			if s.starting && s.started == s.task.Count && len(s.running) == 0 {
				if !anyLeft {
					return
				}
				if lingered == nil {
					lingered = time.After(lingerTime)
				}
			}
		}
	}
}

func (s *supervisor) obey(o order) (ok bool) {
	switch {
	case o.Task != nil:
		s.task = o.Task
		if status, err := s.prepare(); err != nil {
			s.refuse(status, err)
			return false
		}
		s.relay.send(report{Ready: true})
	case o.Start:
		s.starting = true
	case o.Input != nil:
		s.input <- o.Input // the window leaves room
	case o.InputEnd:
		close(s.input)
	case o.Inspect:
		go s.relay.sendNodes()
	case o.Pause:
		s.family.signal(syscall.SIGSTOP)
	case o.Resume:
		s.family.signal(syscall.SIGCONT)
	}
	return true
}

func (s *supervisor) refuse(status int, err error) {
	s.relay.send(report{Refusal: &refusal{status, err.Error()}})
}

// reap collects the children that have ended, and says whether any process is left.
func (s *supervisor) reap() (anyLeft bool) {
	var exits []exit
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if err == syscall.EINTR {
			continue
		}
		if pid <= 0 {
			anyLeft = s.family.hasStrays() || err == nil
			break
		}
		if rank, ok := s.running[pid]; ok {
			delete(s.running, pid)
			exits = append(exits, describeExit(rank, status))
		}
	}
	// The kernel does not say which of these ended first. One that was killed is more likely the
	// cause of the others' exits than their effect.
	slices.SortStableFunc(exits, func(a, b exit) int { return cmp.Compare(min(len(b.Signal), 1), min(len(a.Signal), 1)) })
	for _, e := range exits {
		s.relay.send(report{Exit: &e})
	}
	return anyLeft
}

func describeExit(rank int, status syscall.WaitStatus) exit {
	if !status.Signaled() {
		return exit{Rank: rank, Status: status.ExitStatus()}
	}
	return exit{rank, signalStatus(status.Signal()), cmp.Or(unix.SignalName(status.Signal()), status.Signal().String())}
}

// end ends every process that is left, and says whether it could.
func (s *supervisor) end(deaths <-chan os.Signal) bool {
	if !s.reap() {
		return true
	}
	s.family.signal(syscall.SIGTERM, syscall.SIGCONT)
	start := time.Now()
	// Killing is repeated, since a process can fork between being listed and being killed.
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for s.reap() {
		select {
		case <-deaths:
		case <-tick.C:
			if waited := time.Since(start); waited >= graceTime {
				s.family.signal(syscall.SIGKILL)
				if waited >= graceTime+killTime {
					return !s.reap()
				}
			}
		}
	}
	return true
}

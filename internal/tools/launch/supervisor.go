package launch

import (
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/boot/supervised"
	"github.com/sennit-go/sennit/internal/tools/topology"
)

// A supervisor owns the processes of one host. All its fields belong to the goroutine of Supervise.
type supervisor struct {
	relay  *relay
	family family
	feed   *feed
	orders <-chan order // nil once they have ended
	deaths chan os.Signal

	task     *task
	programs []*program // nil for those that have no rank here
	machine  topology.Machine
	cpus     [][]int // by local rank, if ranks are bound
	channels *supervised.Server
	warned   bool // of another MPI library
	lookout  lookout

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
	endings := make(chan os.Signal, 1)
	signal.Notify(endings, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	if err := ctx.Err(); err != nil { // a signal came first
		return err
	}

	s := &supervisor{running: make(map[int]int), feed: newFeed(), deaths: make(chan os.Signal, 1)}
	signal.Notify(s.deaths, syscall.SIGCHLD)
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
	s.orders = readOrders()
	if !s.end(s.serve(endings)) {
		s.relay.send(report{Survivors: true})
	}
	if s.feed.finish(); s.channels != nil {
		s.channels.Close()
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
func (s *supervisor) serve(endings <-chan os.Signal) (onlyHelpers bool) {
	always := make(chan struct{})
	close(always)
	var lingered <-chan time.Time
	for {
		// Ranks start one a turn, so that an early failure is seen in its order, and stops the rest.
		var startNext <-chan struct{}
		if s.starting && s.started < len(s.task.Seats) {
			startNext = always
		}
		select {
		case ending := <-endings:
			number := ending.(syscall.Signal)
			s.refuse(signalStatus(number), fmt.Errorf("its supervisor was interrupted by %s", unix.SignalName(number)))
			return false
		case <-lingered:
			return true
		case <-s.lookout.next:
			s.look()
		case o, ok := <-s.orders:
			if !ok || !s.obey(o) {
				return false
			}
		case <-startNext:
			if err := s.startRank(); err != nil {
				s.refuse(runStatus(err), err)
				return false
			}
		case <-s.deaths:
			anyLeft := s.reap()
			if s.starting && s.started == len(s.task.Seats) && len(s.running) == 0 {
				if !anyLeft {
					return true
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
	case o.Stop || o.Kill:
		return false
	case o.Count != "":
		units, err := count(o.Count)
		if err != nil {
			s.refuse(statusFailed, err)
			return false
		}
		s.relay.send(report{Units: units})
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
		s.feed.chunks <- o.Input // the window leaves room
	case o.InputEnd:
		close(s.feed.chunks)
	case o.Signal != "":
		// Only the rank gets it: a wrapper or a helper that does not expect it would die.
		for pid, rank := range s.running {
			_ = syscall.Kill(cmp.Or(s.channels.Joined(rank), pid), unix.SignalNum(o.Signal)) // it may have ended
		}
	case o.Ended != nil && s.channels != nil:
		for _, rank := range o.Ended {
			s.channels.Exited(rank)
		}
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
			joined, blamed, affected := s.channels.Reaped(rank)
			if pid == s.lookout.pid {
				s.endLookout(joined)
			}
			exits = append(exits, describeExit(rank, status, blamed, affected))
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

func describeExit(rank int, status syscall.WaitStatus, blamed []int, affected bool) exit {
	if !status.Signaled() {
		return exit{Rank: rank, Status: status.ExitStatus(), Blamed: blamed, Affected: affected}
	}
	return exit{rank, signalStatus(status.Signal()), cmp.Or(unix.SignalName(status.Signal()), status.Signal().String()), blamed, affected}
}

// end ends every process that is left, and says whether it could.
func (s *supervisor) end(onlyHelpers bool) bool {
	if s.task == nil || !s.reap() { // with no task, any child is one that a login script left
		return true
	}
	grace := s.task.Grace
	if onlyHelpers {
		grace = min(grace, helperTime)
	}
	s.family.signal(syscall.SIGTERM, syscall.SIGCONT)
	killAt := time.Now().Add(grace)
	// Killing is repeated, since a process can fork between being listed and being killed.
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for s.reap() {
		select {
		case <-s.deaths:
		case o, ok := <-s.orders:
			if !ok {
				s.orders = nil
			} else if s.obey(o); o.Kill && time.Now().Before(killAt) {
				killAt = time.Now()
			}
		case <-tick.C:
			if late := time.Since(killAt); late >= 0 {
				s.family.signal(syscall.SIGKILL)
				if late >= killTime {
					return !s.reap()
				}
			}
		}
	}
	return true
}

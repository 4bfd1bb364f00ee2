package launch

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/hostfile"
)

// After a signal or the timeout, the launcher waits this long for a host that is out of reach or an
// output that is not read. Supervisors finish their work without it.
const hurryTime = graceTime + 2*time.Second

// A launcher runs one job. The fields below inputWindow belong to the goroutine of Run.
type launcher struct {
	job         Job
	self        string
	background  bool // it began with its terminal in another job's hands
	console     *console
	events      chan event
	returned    chan struct{}
	inputWindow chan struct{}

	hosts      map[*host]struct{} // those that have not ended
	needed     []*host            // in the order of their ranks
	size       int
	awaited    int // answers from hosts, before the next step
	meeting    *meeting
	started    bool
	stopping   bool
	status     int
	said       chan struct{} // closed once every message so far is written
	giveUp     <-chan time.Time
	inspection inspection
}

// Run runs a job, and gives its exit status. It explains any but 0 on Stderr. It takes over the
// process's signals, and the process should exit when it returns.
func Run(ctx context.Context, job Job) int {
	runtime.LockOSThread() // see dieWithParent
	l := &launcher{
		job: job, background: inBackground(job.Stdin), console: newConsole(job.Stdout, job.Stderr, job.Label),
		events: make(chan event), returned: make(chan struct{}), inputWindow: make(chan struct{}, inputWindow),
		hosts: make(map[*host]struct{}), said: make(chan struct{}),
	}
	close(l.said)
	defer close(l.returned)
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGCONT)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	if ctx.Err() != nil { // a signal came first
		return signalStatus(syscall.SIGINT)
	}
	var timeout <-chan time.Time
	if job.Timeout > 0 {
		timeout = Timing.Timeout(job.Timeout)
	}
	if err := l.connectAll(); err != nil {
		l.stop(statusFailed, "%v", err)
	}
	l.loop(signals, timeout)
	if l.meeting != nil {
		l.meeting.close()
	}
	return l.status
}

func (l *launcher) loop(signals <-chan os.Signal, timeout <-chan time.Time) {
	for {
		var finished <-chan struct{}
		if len(l.hosts) == 0 {
			finished = l.said
		}
		select {
		case <-finished:
			return
		case <-l.giveUp:
			return
		case e := <-l.events:
			l.handle(e)
		case <-timeout:
			l.timeOut()
		case <-l.inspection.over:
			l.endInspection()
		case s := <-signals:
			switch s := s.(syscall.Signal); s {
			case syscall.SIGTSTP:
				l.suspend()
			case syscall.SIGCONT:
				l.tellAll(order{Resume: true})
			default:
				l.hurry(signalStatus(s), "interrupted by "+unix.SignalName(s))
			}
		}
	}
}

func (l *launcher) post(e event) {
	select {
	case l.events <- e:
	case <-l.returned:
	}
}

// connectAll contacts the hosts that can get a rank: those that would, if each remote host whose
// CPUs count had only one.
func (l *launcher) connectAll() (err error) {
	if l.self, err = os.Executable(); err != nil {
		return err
	}
	counts, err := hostfile.Place(l.job.Hosts, l.job.Size, func(i int) int { return max(1, LocalCPUs(l.job.Hosts[i].Login)) })
	if err != nil {
		return err
	}
	for i, count := range counts {
		if count == 0 {
			continue
		}
		h := &host{login: l.job.Hosts[i].Login, index: i, local: isLocal(l.job.Hosts[i].Login)}
		if err := l.connect(h); err != nil {
			return fmt.Errorf("%v: %w", h.login, err)
		}
		l.hosts[h] = struct{}{}
		l.needed = append(l.needed, h)
	}
	l.awaited = len(l.needed)
	return nil
}

// assign places the ranks, now that every host has answered.
func (l *launcher) assign() error {
	cpus := make([]int, len(l.job.Hosts))
	for _, h := range l.needed {
		cpus[h.index] = h.cpus
	}
	counts, err := hostfile.Place(l.job.Hosts, l.job.Size, func(i int) int { return cpus[i] })
	if err != nil {
		return err
	}
	contacted, localRanks := l.needed, 0
	l.needed = nil
	for _, h := range contacted {
		if h.first, h.count = l.size, counts[h.index]; h.count == 0 {
			h.dismiss()
			continue
		}
		l.size += h.count
		l.needed = append(l.needed, h)
		if h.local {
			h.firstLocal = localRanks
			localRanks += h.count
		}
	}
	if l.meeting, err = openMeeting(l.size, localRanks == l.size); err != nil {
		return err
	}
	for _, h := range l.needed {
		h.send(order{Task: l.task(h)})
	}
	l.awaited = len(l.needed)
	return nil
}

func (l *launcher) start() {
	l.started = true
	for _, h := range l.needed {
		h.send(order{Start: true})
	}
	if first := l.needed[0]; !l.passesInput(first) {
		go l.forwardInput(first)
	}
}

func (l *launcher) handle(e event) {
	h := e.host
	if e.ended {
		defer l.inspected(h, nil)
		if delete(l.hosts, h); len(l.hosts) == 0 {
			l.later(l.console.finish)
		}
	}
	switch {
	case e.Survivors:
		l.fail(statusFailed, "%v: some of the job's processes cannot be killed", h.login)
	case h.dismissed: // what follows is the launcher's own doing, and no failure
	case e.Refusal != nil:
		l.stop(e.Refusal.Status, "%v: %s", h.login, e.Refusal.Reason)
	case e.err != nil && !l.started:
		l.stop(statusFailed, "%v: %v", h.login, e.err)
	case e.err != nil && h.exited < h.count:
		l.ranksEnded(statusFailed, fmt.Sprintf("%s on %v: %v", Ranks(h.first, h.count), h.login, e.err))
	case e.Exit != nil:
		h.exited++
		how := fmt.Sprint("exited with status ", e.Exit.Status)
		if e.Exit.Signal != "" {
			how = "was killed by " + e.Exit.Signal
		}
		l.ranksEnded(e.Exit.Status, fmt.Sprintf("rank %d on %v %s", e.Exit.Rank, h.login, how))
	case e.Nodes != nil:
		l.inspected(h, e.Nodes)
	case e.InputTaken:
		<-l.inputWindow
	case e.CPUs > 0:
		h.cpus = e.CPUs
		if l.awaited--; l.awaited == 0 {
			if err := l.assign(); err != nil {
				l.stop(statusFailed, "%v", err)
			}
		}
	case e.Ready:
		if l.awaited--; l.awaited == 0 {
			l.start()
		}
	}
}

func (l *launcher) ranksEnded(status int, what string) {
	if status != 0 && !l.job.KeepGoing {
		l.stop(status, "%s", what)
		return
	}
	if status != 0 {
		l.fail(status, "%s", what)
	}
	// A rendezvous that is complete does not mind, and one that is not can never be.
	l.meeting.cancel(fmt.Errorf("%s before every rank had joined", what))
}

// fail says what went wrong, and keeps the first status.
func (l *launcher) fail(status int, format string, args ...any) {
	if l.status == 0 {
		l.status = status
	}
	text := "sennit run: " + l.job.Clean(fmt.Sprintf(format, args...)) + "\n"
	l.later(func() { _ = l.console.write(output{theLauncher, true, []byte(text)}) }) // there is nowhere else to say it
}

// later calls write after those before it, and not on the loop, which must not wait for a reader.
func (l *launcher) later(write func()) {
	before, said := l.said, make(chan struct{})
	l.said = said
	go func() {
		defer close(said)
		<-before
		write()
	}()
}

// stop ends the job, for a reason that is given only if it is the first.
func (l *launcher) stop(status int, format string, args ...any) {
	if l.stopping {
		return
	}
	l.stopping = true
	l.fail(status, format, args...)
	for h := range l.hosts {
		h.dismiss()
	}
}

func (l *launcher) hurry(status int, why string) {
	l.endInspection()
	l.stop(status, "%s", why)
	if l.giveUp == nil {
		l.giveUp = time.After(hurryTime)
	}
}

// Ranks gives "rank 2" or "ranks 2-5".
func Ranks(first, count int) string {
	if count == 1 {
		return fmt.Sprint("rank ", first)
	}
	return fmt.Sprintf("ranks %d-%d", first, first+count-1)
}

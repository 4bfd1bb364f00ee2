package launch

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

// After a signal or the timeout, the launcher waits this long beyond the grace for a host that is out
// of reach or an output that is not read. Supervisors finish their work without it.
const hurryTime = 2 * time.Second

// A launcher runs one job. The fields below input belong to the goroutine of Run.
type launcher struct {
	job        Job
	self       string
	background bool // it began with its terminal in another job's hands
	console    *console
	events     chan event
	returned   chan struct{}
	input      *input

	contacted   map[hostfile.Login]*host
	hosts       map[*host]struct{} // those that have not ended
	needed      []*host            // in the order of their first ranks
	size        int
	awaited     int // answers from hosts, before the next step
	meeting     *meeting
	started     bool
	stopping    bool
	status      int
	blame       blame
	noticed     map[string]bool
	said        chan struct{} // closed once every message so far is written
	interrupted time.Time     // when the first SIGINT came
	giveUp      <-chan time.Time
	inspection  inspection
}

// Run runs a job, and gives its exit status. It explains any but 0 on Stderr. It takes over the
// process's signals, and the process should exit when it returns.
func Run(ctx context.Context, job Job) int {
	runtime.LockOSThread() // see dieWithParent
	l := &launcher{
		job: job, background: inBackground(job.Stdin), console: newConsole(job.Stdout, job.Stderr, job.Label),
		events: make(chan event), returned: make(chan struct{}), input: newInput(job.Stdin),
		contacted: map[hostfile.Login]*host{}, hosts: map[*host]struct{}{}, noticed: map[string]bool{},
		blame: blame{endings: map[int]*ending{}}, said: make(chan struct{}),
	}
	close(l.said)
	defer close(l.returned)
	signals := catchSignals()
	if ctx.Err() != nil { // a signal came first
		return signalStatus(syscall.SIGINT)
	}
	var timeout <-chan time.Time
	if job.Timeout > 0 {
		timeout = Timing.Timeout(job.Timeout)
	}
	var err error
	if l.self, err = os.Executable(); err == nil {
		err = l.connectAll()
	}
	if err != nil {
		l.stop(statusFailed, "%v", err)
	}
	l.loop(signals, timeout)
	if l.meeting != nil {
		l.meeting.close()
	}
	if first := l.blame.first(); first != nil && !l.stopping { // with KeepGoing
		return first.status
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
		case <-l.blame.waited:
			l.settle()
		case <-l.inspection.over:
			l.endInspection()
		case s := <-signals:
			l.signalled(s.(syscall.Signal))
		}
	}
}

func (l *launcher) post(e event) {
	select {
	case l.events <- e:
	case <-l.returned:
	}
}

func (l *launcher) start() {
	l.started = true
	for _, h := range l.needed {
		h.send(order{Start: true})
	}
	if first := l.needed[0]; !l.passesInput(first) {
		go func() {
			if err := l.input.forward(first); err != nil {
				l.post(event{host: first, report: report{Refusal: &refusal{statusFailed, "rank 0's input was lost: " + err.Error()}}})
			}
		}()
	}
}

func (l *launcher) handle(e event) {
	h := e.host
	if e.ended {
		defer l.inspected(h, nil)
		if delete(l.hosts, h); len(l.hosts) == 0 {
			defer l.later(l.console.finish)
		}
	}
	switch {
	case e.Survivors:
		l.fail(statusFailed, "%v: some of the job's processes cannot be killed", h.login)
	case e.Notice != "":
		if !l.noticed[e.Notice] {
			l.noticed[e.Notice] = true
			l.say("%s", e.Notice)
		}
	case e.Ended != nil:
		l.tellAll(order{Ended: e.Ended})
	case h.dismissed: // what follows is the launcher's own doing, and no failure
	case e.Refusal != nil:
		l.settle()
		l.stop(e.Refusal.Status, "%v: %s", h.login, e.Refusal.Reason)
	case e.err != nil && !l.started:
		l.stop(statusFailed, "%v: %v", h.login, e.err)
	case e.err != nil && h.exited < len(h.seats):
		l.hostLost(h, e.err)
	case e.Exit != nil:
		l.rankExited(h, e.Exit)
	case e.Nodes != nil:
		l.inspected(h, e.Nodes)
	case e.Units > 0:
		h.units = e.Units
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

func (l *launcher) tellAll(o order) {
	for h := range l.hosts {
		h.send(o)
	}
}

// fail says what went wrong, and keeps the first status.
func (l *launcher) fail(status int, format string, args ...any) {
	if l.status == 0 {
		l.status = status
	}
	l.say(format, args...)
}

func (l *launcher) say(format string, args ...any) {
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
	l.settle()
	l.endInspection()
	l.stop(status, "%s", why)
	if l.giveUp == nil {
		l.giveUp = time.After(l.job.Grace + hurryTime)
	}
}

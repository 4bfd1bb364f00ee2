package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/base/serial"
	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

// exitMargin is how long the launcher waits beyond the grace, after a signal or the timeout, for a host
// that is out of reach or an output that is not read. Supervisors finish their work without the launcher.
const exitMargin = 2 * time.Second

// A phase is how far the job has come. It only moves forward, and can skip to stopping.
type phase int

const (
	connecting phase = iota // the hosts are asked how many CPUs they have
	preparing               // they have their tasks, and are looking for the programs
	running
	inspecting // the job has timed out, and is left running while its nodes describe themselves
	stopping   // the hosts have been told to end their ranks
)

// A launcher runs one job. The fields from phase on belong to the goroutine of Run.
type launcher struct {
	job        Job
	dialer     dialer
	numbered   []*host // complete before the first link is opened
	background bool    // it was started in the background of its terminal
	console    *console
	events     chan event
	calls      chan func()
	returned   chan struct{} // closed when Run returns
	input      *input

	phase       phase
	links       links
	contacted   map[hostfile.Login]*host
	hosts       map[*host]struct{} // those that have not ended
	needed      []*host            // in the order of their first ranks, and then the spares
	size        int
	awaited     int // answers from hosts, before the next step
	root        *root
	status      int
	blame       blame
	anchors     anchors
	healing     healing
	shown       map[string]bool // notices
	messages    serial.Queue    // the loop must never wait for whoever reads them
	interrupted time.Time       // when the first SIGINT came
	giveUp      <-chan time.Time
	inspection  inspection

	spawnStopped int // the status of a spawned job that was terminated, which counts only if nothing else fails
}

// Run runs a job, and gives its exit status. It explains a failure on Stderr. It takes over the
// process's signals, and the process should exit when it returns.
func Run(ctx context.Context, job Job) int {
	runtime.LockOSThread() // see dieWithParent
	job.NodeTimeout = cmp.Or(job.NodeTimeout, 2*time.Second)
	if job.Timer == nil {
		job.Timer = time.After
	}
	l := &launcher{
		job: job, background: inBackground(job.Stdin), console: newConsole(job.Stdout, job.Stderr, job.Label),
		events: make(chan event), calls: make(chan func()), returned: make(chan struct{}), input: newInput(job.Stdin),
		contacted: map[hostfile.Login]*host{}, hosts: map[*host]struct{}{}, shown: map[string]bool{},
		blame: blame{ends: map[int]*ending{}}, anchors: anchors{}, healing: healing{waiting: map[int]int{}, dropped: map[int]bool{}},
	}
	defer close(l.returned)
	signals := catchSignals(job.ForwardSIGURG)
	if ctx.Err() != nil { // a signal came first
		return signalStatus(syscall.SIGINT)
	}
	var timeout <-chan time.Time
	if job.Timeout > 0 {
		timeout = job.Timer(job.Timeout)
	}
	if err := l.connectAll(); err != nil {
		l.stop(statusFailed, "%v", err)
	}
	l.loop(signals, timeout)
	if l.root != nil {
		l.root.close()
	}
	if first := l.blame.first(); first != nil && !l.ending() { // KeepGoing let the job run on
		return first.status
	}
	return cmp.Or(l.status, l.spawnStopped)
}

func (l *launcher) loop(signals <-chan os.Signal, timeout <-chan time.Time) {
	for {
		var finished <-chan struct{}
		if len(l.hosts) == 0 {
			finished = l.messages.Go(func() {})
		}
		select {
		case <-finished:
			return
		case <-l.giveUp:
			return
		case e := <-l.events:
			l.handle(e)
		case f := <-l.calls:
			f()
		case <-timeout:
			l.timeOut()
		case <-l.blame.waited:
			l.stopAwaitingBlame()
		case <-l.healing.lastCall:
			l.closeDoor()
			l.heal()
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

// call has the loop run f, from another goroutine.
func (l *launcher) call(f func()) {
	select {
	case l.calls <- f:
	case <-l.returned:
	}
}

// postFailure ends the job from another goroutine.
func (l *launcher) postFailure(h *host, reason string) {
	l.post(event{host: h, report: report{Refusal: &refusal{Status: statusFailed, Reason: reason}}})
}

func (l *launcher) handle(e event) {
	h := e.host
	switch {
	case e.Gone != nil:
		l.hostGone(h, e.Gone)
	case e.Unkillable:
		l.fail(statusFailed, "%v: some of the job's processes cannot be killed", h.Login)
	case e.Notice != "":
		if !l.shown[e.Notice] {
			l.shown[e.Notice] = true
			l.say("%s", e.Notice)
		}
	case e.Ended != nil:
		l.links.broadcast(order{Ended: e.Ended})
		for _, rank := range e.Ended {
			l.root.exited(rank)
		}
	case e.Dropped != nil:
		l.healing.dropped[e.Dropped[0]] = true
	case e.Tie != nil:
		h.send(order{Tie: l.anchors.decide(*e.Tie)})
	case h.stopped: // the launcher has caused its exits and errors, so they are ignored
	case e.Refusal != nil && e.Refusal.Interrupted && l.job.Respawn > 0 && l.healing.wireUp == wireUpComplete:
		h.leaving = e.Refusal
		l.say("%v: %s", h.Login, e.Refusal.Reason)
	case e.Refusal != nil:
		l.stopAwaitingBlame()
		l.stop(e.Refusal.Status, "%v: %s", h.Login, e.Refusal.Reason)
	case e.Admitted != nil:
		l.admitted(e.Admitted[0])
	case e.SpawnFailed != 0:
		l.spawnFailed(h, e.SpawnFailed)
	case e.Exit != nil:
		l.rankExited(h, e.Exit)
	case e.Nodes != nil:
		l.inspected(h, e.Nodes)
	case e.Units > 0:
		h.units = e.Units
		l.answered()
	case e.Ready:
		l.answered()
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
	if l.job.spawned != nil {
		format = "in a spawned job: " + format
	}
	text := "sennit run: " + safe.Printable(fmt.Sprintf(format, args...), '\n') + "\n"
	l.messages.Go(func() { _ = l.console.write(output{launcherRank, true, []byte(text)}) }) // there is nowhere else to say it
}

// ending reports whether the job has a reason to end already.
func (l *launcher) ending() bool { return l.phase >= inspecting }

// stop ends the job and says why, unless it is ending already.
func (l *launcher) stop(status int, format string, args ...any) {
	if !l.ending() {
		l.fail(status, format, args...)
		l.stopHosts()
	}
}

func (l *launcher) stopHosts() {
	l.phase = stopping
	for h := range l.hosts {
		h.stopped = true
	}
	l.links.broadcast(order{Stop: true})
}

// abort is stop for a signal or the timeout: it also ends every wait, and sets a deadline for the hosts.
func (l *launcher) abort(status int, why string) {
	l.stopAwaitingBlame()
	l.endInspection()
	l.stop(status, "%s", why)
	if l.giveUp == nil {
		l.giveUp = time.After(l.job.Grace + exitMargin)
	}
}

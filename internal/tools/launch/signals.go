package launch

import (
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/process"
)

// A second SIGINT within repeatTime counts as the same one, since timeout(1) signals a process and then its group.
const repeatTime = 20 * time.Millisecond

func catchSignals(urgent bool) <-chan os.Signal {
	signals := make(chan os.Signal, 32)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGCONT)
	// With these, batch systems and users tell a job to save its state. They are only passed on to the ranks.
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGXCPU, syscall.SIGALRM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	if urgent {
		signal.Notify(signals, syscall.SIGURG)
	}
	return signals
}

func (l *launcher) signalled(s syscall.Signal) {
	switch s {
	case syscall.SIGTSTP:
		l.suspend()
	case syscall.SIGCONT:
		l.links.broadcast(order{Resume: true})
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP:
		l.abort(signalStatus(s), "interrupted by "+unix.SignalName(s))
		if s == syscall.SIGINT && l.interrupted.IsZero() {
			l.interrupted = time.Now()
		} else if s == syscall.SIGINT && time.Since(l.interrupted) > repeatTime {
			l.links.broadcast(order{Kill: true})
			l.giveUp = time.After(exitMargin)
		}
	default:
		l.links.broadcast(order{Signal: unix.SignalName(s)})
	}
}

// suspend does for the whole job what Ctrl-Z does for one process. SIGCONT resumes it. It waits for
// the orders to leave, but not for long, since a host may be out of reach.
func (l *launcher) suspend() {
	defer func() { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) }() // a process may always signal itself
	var pending []<-chan struct{}
	for _, k := range l.links {
		pending = append(pending, k.send(order{Pause: true}))
	}
	limit := time.After(time.Second)
	for _, written := range pending {
		select {
		case <-written:
		case <-limit:
			return
		}
	}
}

// noPreemption ends GODEBUG in a process that Restart has started. Go ignores the second setting.
const noPreemption = ",asyncpreemptoff=1,sennitrun=1"

// Restart replaces the process by one whose runtime sends itself no SIGURG, which it otherwise does
// to preempt goroutines. Only then can the launcher pass on a real SIGURG, such as LSF sends. Restart
// returns true in the new process, with the environment as it was, and false if it cannot start one.
func Restart() bool {
	before, restarted := strings.CutSuffix(os.Getenv("GODEBUG"), noPreemption)
	if restarted {
		process.SetVariable("GODEBUG", before)
		return true
	}
	self, err := os.Executable()
	if err != nil {
		return false
	}
	// Under the name that it was started by, such as mpirun, "pkill" still finds it.
	if typed, err := exec.LookPath(os.Args[0]); err == nil && sameFile(typed, self) {
		self = typed
	}
	env := withoutRepeats(append(os.Environ(), "GODEBUG="+before+noPreemption))
	_ = syscall.Exec(self, os.Args, env) // if it fails, this process carries on
	return false
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

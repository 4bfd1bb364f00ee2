package launch

import (
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// warnings are the signals with which batch systems and users tell a job to save its state. They
// are passed on to the ranks, and end nothing.
var warnings = []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGXCPU, syscall.SIGALRM}

// echoTime is how soon a second SIGINT is the same one: timeout(1) signals a process, then its group.
const echoTime = 20 * time.Millisecond

// noPreemption ends GODEBUG in a process that Restart has started. Go ignores the second setting.
const noPreemption = ",asyncpreemptoff=1,sennitrun=1"

var restarted bool

// Restart replaces the process by one whose runtime sends itself no SIGURG, which it otherwise does
// to preempt goroutines. Only then can the launcher pass on a real one, as LSF sends. It returns
// in the new process, with the environment as it was, or if there can be none.
func Restart() {
	before := os.Getenv("GODEBUG")
	if before, restarted = strings.CutSuffix(before, noPreemption); restarted {
		// Neither fails with this name.
		if _ = os.Setenv("GODEBUG", before); before == "" {
			_ = os.Unsetenv("GODEBUG")
		}
		return
	}
	self, err := os.Executable()
	if err != nil {
		return
	}
	// Under the name that it was started by, such as mpirun, "pkill" still finds it.
	if typed, err := exec.LookPath(os.Args[0]); err == nil && sameFile(typed, self) {
		self = typed
	}
	env := withoutRepeats(append(os.Environ(), "GODEBUG="+before+noPreemption))
	_ = syscall.Exec(self, os.Args, env) // this process does all else as well
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 32)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGCONT)
	signal.Notify(signals, warnings...)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	if restarted {
		signal.Notify(signals, syscall.SIGURG)
	}
	return signals
}

func (l *launcher) signalled(s syscall.Signal) {
	switch s {
	case syscall.SIGTSTP:
		l.suspend()
	case syscall.SIGCONT:
		l.tellAll(order{Resume: true})
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP:
		l.hurry(signalStatus(s), "interrupted by "+unix.SignalName(s))
		if s == syscall.SIGINT && l.interrupted.IsZero() {
			l.interrupted = time.Now()
		} else if s == syscall.SIGINT && time.Since(l.interrupted) > echoTime {
			l.tellAll(order{Kill: true})
			l.giveUp = time.After(hurryTime)
		}
	default:
		l.tellAll(order{Signal: unix.SignalName(s)})
	}
}

// suspend does for the whole job what Ctrl-Z does for one process. SIGCONT resumes it. It waits for
// the orders to leave, but not for long, since a host may be out of reach.
func (l *launcher) suspend() {
	defer func() { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) }() // a process may always signal itself
	var pending []chan struct{}
	for h := range l.hosts {
		written := make(chan struct{})
		h.post(parcel{order{Pause: true}, written})
		pending = append(pending, written)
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

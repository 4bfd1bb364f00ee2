package run

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// A rank of this script names each signal. Its helper would die of most, and end it.
const listener = `for s in USR1 USR2 XCPU ALRM URG; do trap "echo got $s" $s; done
sleep 600 & echo up; while kill -0 $!; do wait; done`

func TestWarningsReachTheRanksAndEndNothing(t *testing.T) {
	l := remote(t, "-H", "localhost:2,far", "sh", "-c", listener).start()
	l.stdout.await(t, "up", 3)
	for _, name := range strings.Fields("USR1 USR2 XCPU ALRM URG") {
		must(t, l.Process.Signal(unix.SignalNum("SIG"+name)))
		l.stdout.await(t, "got "+name, 3)
	}
	must(t, l.Process.Signal(syscall.SIGHUP))
	if l.want(129, "interrupted by SIGHUP"); strings.Count(l.stdout.String(), "got") != 15 {
		t.Errorf("the ranks got other signals than were sent:\n%v", &l.stdout)
	}
}

// A busy Go process sends itself SIGURG.
func TestLauncherInventsNoSignal(t *testing.T) {
	l := command(t, "-n", "2", "sh", "-c", `trap 'exit 9' URG; head -c 8000000 /dev/zero`).with("GOGC=1", "GODEBUG=mine=1")
	l.Stdout = nil
	l.want(0)
	command(t, "-n", "1", "sh", "-c", "echo $GODEBUG").with("GODEBUG=mine=1").want(0).prints("mine=1")
}

func init() {
	roles["warned"] = func(args []string) error {
		warnings := make(chan os.Signal, 1)
		signal.Notify(warnings, syscall.SIGUSR1)
		if err := sum(args); err != nil {
			return err
		}
		_, err := fmt.Println(<-warnings)
		return err
	}
}

func TestWarningPassesAWrapper(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says which process joined")
	}
	l := command(t, "-n", "2", "sh", "-c", `"$@" && echo wrapped`, "sh", self, "play", "warned", "127.0.0.1:0").start()
	l.stdout.await(t, "1\n", 2)
	must(t, l.Process.Signal(syscall.SIGUSR1))
	l.want(0).prints("1", "1", "wrapped", "wrapped", syscall.SIGUSR1.String(), syscall.SIGUSR1.String())
}

func TestGraceLastsUntilASecondInterrupt(t *testing.T) {
	t.Parallel()
	l := remote(t, "-H", "localhost,far", "--grace", "1h", "sh", "-c", `trap 'sleep 3; echo saved' TERM; echo up; while :; do sleep 600 & wait; done`).start()
	l.stdout.await(t, "up", 2)
	must(t, l.Process.Signal(syscall.SIGINT))
	l.stdout.await(t, "saved", 2)
	must(t, l.Process.Signal(syscall.SIGINT))
	l.want(130, "interrupted by SIGINT")
}

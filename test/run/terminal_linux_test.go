package run

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal starts a script under a shell with job control, on a terminal of its own. In the
// script, "$@" is the launch. What the terminal shows goes to l.stdout.
func onTerminal(t *testing.T, l *launch, script string) (press func(keys string)) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	must(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	l.Path, l.Args = "/bin/sh", append([]string{"sh", "-m", "-c", script, "sh"}, l.Args...)
	l.Stdin, l.Stdout, l.Stderr = terminal, terminal, terminal
	l.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	l.start()
	must(t, terminal.Close())
	t.Cleanup(func() { must(t, keyboard.Close()) })
	go func() { _, _ = io.Copy(&l.stdout, keyboard) }() // a terminal's end is an error
	return func(keys string) {
		_, err := keyboard.WriteString(keys)
		must(t, err)
	}
}

func TestRankZeroPromptsAndReadsTheTerminal(t *testing.T) {
	l := command(t, "-n", "2", "sh", "-c", `[ -t 0 ] || exit 0; printf 'name? '; read x; echo "hello $x"; exec sleep 600`)
	press := onTerminal(t, l, `exec "$@"`)
	l.stdout.await(t, "name? ", 1)
	press("Ada\n")
	l.stdout.await(t, "hello Ada", 1)
	press("\x03")
	l.want(130)
}

func TestJobInTheBackgroundLeavesTheTerminalAlone(t *testing.T) {
	l := command(t, "-n", "1", "sh", "-c", `echo up; read x; echo "rank got $x"`)
	press := onTerminal(t, l, `"$@" & read x; echo "shell got $x"; fg`)
	l.stdout.await(t, "up", 1)
	press("one\n")
	l.stdout.await(t, "shell got one", 1)
	press("two\n")
	l.want(0).stdout.await(t, "rank got two", 1)
}

func TestSuspendingStopsTheRanks(t *testing.T) {
	l := command(t, "-n", "1", "sh", "-c", `echo $$ up; read x; echo "rank got $x"`)
	press := onTerminal(t, l, `"$@"; echo suspended; read x; fg`)
	l.stdout.await(t, " up", 1)
	stat := "/proc/" + strings.Fields(l.stdout.String())[0] + "/stat"
	press("\x1a")
	l.stdout.await(t, "suspended", 1)
	eventually(t, func() bool {
		text, err := os.ReadFile(stat)
		must(t, err)
		return strings.Contains(string(text), ") T ")
	}, "the rank to stop")
	press("one\ntwo\n")
	l.want(0).stdout.await(t, "rank got two", 1)
}

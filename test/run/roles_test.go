package run

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// roles are the programs that "self play ROLE ARGS..." runs.
var roles = map[string]func(args []string) error{
	"anchor":  anchor,
	"brittle": brittle,
	"cling":   cling,
	"dribble": dribble,
	"heal":    heal,
	"unsaved": unsaved,
	"sum":     sum,
	"args": func(args []string) error {
		_, err := fmt.Printf("%q %q\n", args, os.Getenv("AWKWARD"))
		return err
	},
}

var awkward = []string{"two words", "", `it's "quoted"`, "$HOME `id` $(id)", "*", "a\nb\\", "-n", "--help", "\xff;&|"}

// clingers is how many processes say "clinging" for each rank of that role.
const clingers = 2

// cling ignores every polite signal, and leaves an orphan that does too. Where the launcher can
// follow, the orphan has a session of its own.
func cling(args []string) error {
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	again := func(part string) *exec.Cmd {
		cmd := exec.Command(os.Args[0], "play", "cling", args[0], part)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: runtime.GOOS == "linux"}
		return cmd
	}
	if len(args) == 1 {
		if err := again("parent").Run(); err != nil {
			return err
		}
	} else if args[1] == "parent" {
		return again("orphan").Start()
	}
	fd, err := syscall.Open(args[0], syscall.O_RDONLY, 0)
	if err != nil {
		return err
	}
	if err := syscall.Flock(fd, syscall.LOCK_SH); err != nil {
		return err
	}
	fmt.Println("clinging")
	time.Sleep(3 * patience)
	return errors.New("nothing ended this process")
}

var dribbledBytes = []int{0, 1, 80, 4095, 4097, 70_000, 3, 1 << 20, 200}

// dribble writes lines of its rank's digit to both streams, in pieces.
func dribble([]string) error {
	for _, size := range dribbledBytes {
		line := strings.Repeat(os.Getenv("SENNIT_RANK"), size)
		for _, piece := range []string{line[:size/3], line[size/3:], "\n"} {
			for _, stream := range []*os.File{os.Stdout, os.Stderr} {
				if _, err := stream.WriteString(piece); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

package run

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	library "github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

const finishNow = 1000 // in place of a size

// heal takes steps, and shrinks past failures. The file args[0] says what size to grow to, or finishNow.
// SIGUSR2 makes it exit with 3.
func heal(args []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	quit := make(chan os.Signal, 1)
	signal.Notify(quit, syscall.SIGUSR2)
	go func() { <-quit; os.Exit(3) }()
	fmt.Printf("process %s is %d at %s/%s\n", os.Getenv("SENNIT_RANK"), os.Getpid(), os.Getenv("AT"), os.Getenv("SENNIT_LOCAL_RANK"))
	g, err := job.Join(ctx, library.Config{})
	announce := sync.OnceFunc(func() { fmt.Println("a newcomer waits") })
	for fresh := true; err == nil; time.Sleep(2 * time.Millisecond) {
		text, _ := os.ReadFile(args[0])
		size, _ := strconv.ParseInt(string(text), 10, 64)
		wanted := []int64{size}
		failure := job.AllReduce(ctx, g, job.Max, wanted)
		if failure == nil {
			failure = g.Barrier(ctx) // so that no rank is still joining, when one reports the step
		}
		if failure == nil && fresh && g.Rank() == 0 {
			fmt.Println("a step of", g.Size())
		}
		fresh = false
		if g.Newcomers() > 0 {
			announce()
		}
		if failure == nil && wanted[0] == finishNow {
			return g.Leave(ctx)
		}
		if failure == nil && int(wanted[0]) > g.Size() {
			var grown *job.Group
			if grown, failure = g.Grow(ctx, int(wanted[0])); failure == nil {
				g, fresh = grown, true
			}
		}
		if failure != nil {
			g, err = g.Shrink(ctx)
			fresh = true
		}
	}
	return err
}

// A healer is a launch of the role "heal".
type healer struct {
	*launch
	sizeFile string
}

// healing adds the program to a launch, which it starts. It returns once all ranks have taken a step.
func healing(l *launch, size int) healer {
	h := healer{l, filepath.Join(l.Dir, "size")}
	l.Args = append(l.Args, self, "play", "heal", h.sizeFile)
	l.start()
	h.awaitStep(size, 1)
	return h
}

func (h healer) growTo(size int) {
	must(h.t, os.Rename(write(h.t, h.Dir, "next", strconv.Itoa(size), 0o600), h.sizeFile))
}

func (h healer) finish() *launch {
	h.growTo(finishNow)
	return h.launch
}

// awaitStep waits until this many groups of a size have each taken a step.
func (h healer) awaitStep(size, groups int) {
	h.t.Helper()
	phrase := regexp.MustCompile(fmt.Sprintf("a step of %d\n", size))
	eventually(h.t, func() bool { return len(phrase.FindAllString(h.stdout.String(), -1)) >= groups }, "%d of %q in:\n%v%v", groups, phrase, &h.stdout, &h.stderr)
}

// process waits for the process with one of the launcher's numbers, and gives its "HOST/LOCAL RANK" too.
func (h healer) process(number int) (pid int, place string) {
	h.t.Helper()
	line := regexp.MustCompile(fmt.Sprintf(`process %d is (\d+) at (.*)\n`, number))
	eventually(h.t, func() bool { return line.MatchString(h.stdout.String()) }, "process %d in:\n%v%v", number, &h.stdout, &h.stderr)
	match := line.FindStringSubmatch(h.stdout.String())
	return atoi(h.t, match[1]), match[2]
}

func (h healer) signal(number int, s syscall.Signal) {
	h.t.Helper()
	pid, _ := h.process(number)
	must(h.t, syscall.Kill(pid, s))
}

func (h healer) wantAt(number int, places ...string) {
	h.t.Helper()
	if _, place := h.process(number); !slices.Contains(places, place) {
		h.t.Errorf("process %d is at %s, want %q", number, place, places)
	}
}

// says checks the whole of standard error.
func (l *launch) says(lines ...string) {
	l.t.Helper()
	want := ""
	for _, line := range lines {
		want += "sennit run: " + line + "\n"
	}
	if got := l.stderr.String(); got != want {
		l.t.Errorf("it said:\n%swant:\n%s", got, want)
	}
}

func TestQuietJobWithRespawnSaysNothing(t *testing.T) {
	summing(t, 3, "--respawn", "2").want(0).prints(sums(3)...)
	remote(t, "--respawn", "2", "--host", "alpha,beta,gamma", "-n", "1", "sh", "-c", showHost).want(0).prints("0 alpha")
}

package jobs

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const patience = 2 * time.Minute

// An output is what a rank has printed so far.
type output struct {
	mu      sync.Mutex
	text    bytes.Buffer
	changed chan struct{}
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case o.changed <- struct{}{}:
	default:
	}
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type rank struct {
	*os.Process
	number         int
	stdout, stderr output
	done           chan struct{}
	err            error
}

// A starter starts a rank's command, and gives the way to wait for it.
type starter func(number int, cmd *exec.Cmd) (*os.Process, func() error)

func here(_ int, cmd *exec.Cmd) (*os.Process, func() error) {
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	return cmd.Process, cmd.Wait
}

// launch starts a job. Whatever is left of it is killed when the test ends.
func launch(t *testing.T, role string, size int, start starter, settings ...string) (ranks []*rank) {
	lifeline, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = lifeline.Close(), held.Close()
		for _, r := range ranks {
			_ = r.Kill() // most have exited
			<-r.done
		}
	})
	shared := slices.Concat([]string{
		roleVariable + "=" + role, fmt.Sprint("SENNIT_SIZE=", size), "SENNIT_JOB=" + rand.Text(),
		"SENNIT_SECRET=" + rand.Text(), "SENNIT_ROOT=127.0.0.1", "GORACE=atexit_sleep_ms=0",
	}, settings)
	for number := range size {
		r := &rank{number: number, stdout: output{changed: make(chan struct{}, 1)}, done: make(chan struct{})}
		cmd := exec.Command(must(os.Executable()))
		cmd.Env = append(slices.Clone(shared), fmt.Sprint("SENNIT_RANK=", number))
		cmd.Stdin, cmd.Stdout, cmd.Stderr = lifeline, &r.stdout, &r.stderr
		var wait func() error
		r.Process, wait = start(number, cmd)
		go func() {
			r.err = wait()
			close(r.done)
		}()
		ranks = append(ranks, r)
	}
	return ranks
}

// await waits until the rank has printed a word.
func (r *rank) await(t *testing.T, word string) {
	t.Helper()
	for overdue := time.After(patience); !strings.Contains(r.stdout.String(), word); {
		select {
		case <-r.stdout.changed:
		case <-r.done:
			t.Fatalf("rank %d ended before %q: %v\n%s%s", r.number, word, r.err, &r.stdout, &r.stderr)
		case <-overdue:
			t.Fatalf("rank %d never printed %q:\n%s%s", r.number, word, &r.stdout, &r.stderr)
		}
	}
}

// succeed waits for ranks to end well, with nothing on their standard error.
func succeed(t *testing.T, ranks []*rank) {
	t.Helper()
	overdue := time.After(patience)
	for _, r := range ranks {
		select {
		case <-r.done:
		case <-overdue:
			for _, other := range ranks {
				if text := other.stderr.String(); text != "" {
					t.Logf("rank %d: %s", other.number, text)
				}
			}
			t.Fatalf("rank %d hangs:\n%s", r.number, &r.stdout)
		}
		if r.err != nil || r.stderr.String() != "" || !strings.HasSuffix(r.stdout.String(), "done\n") {
			t.Errorf("rank %d: %v\n%s%s", r.number, r.err, &r.stdout, &r.stderr)
		}
	}
}

package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const patience = time.Minute

// sennit is the built command, and self is this binary, which also plays the ranks.
var sennit, self string

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "play" {
		if err := roles[os.Args[2]](os.Args[3:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	status, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func buildAndRun(m *testing.M) (status int, err error) {
	if self, err = os.Executable(); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "sennit-run")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	sennit = filepath.Join(dir, "sennit")
	build := exec.Command("go", slices.Concat([]string{"build", "-o", sennit}, buildFlags, []string{"../../cmd/sennit"})...)
	if output, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building sennit: %w\n%s", err, output)
	}
	return m.Run(), nil
}

// A record is output that a test can read while it is being written.
type record struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (r *record) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(p)
}

func (r *record) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.String()
}

func (r *record) await(t *testing.T, phrase string, count int) {
	t.Helper()
	eventually(t, func() bool { return strings.Count(r.String(), phrase) >= count }, "%d of %q in:\n%v", count, phrase, r)
}

func eventually(t *testing.T, done func() bool, format string, args ...any) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("still waiting for "+format, args...)
		}
	}
}

// A launch is one "sennit run", with none of the caller's settings and a directory of its own.
type launch struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr record
	wait           func() error // nil until it has started
}

func command(t *testing.T, args ...string) *launch {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	l := &launch{Cmd: exec.CommandContext(ctx, sennit, append([]string{"run"}, args...)...), t: t}
	l.Dir = t.TempDir()
	l.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + l.Dir, "GORACE=atexit_sleep_ms=0"}
	l.Stdout, l.Stderr = &l.stdout, &l.stderr
	return l
}

func (l *launch) with(env ...string) *launch {
	l.Env = append(l.Env, env...)
	return l
}

func (l *launch) start() *launch {
	l.t.Helper()
	must(l.t, l.Start())
	l.wait = sync.OnceValue(l.Wait)
	l.t.Cleanup(func() { _ = l.wait() }) // the test's context has killed it
	return l
}

// want waits for the launcher, and checks its status and its standard error. With no phrases, that
// must be empty.
func (l *launch) want(status int, phrases ...string) *launch {
	l.t.Helper()
	if l.wait == nil {
		l.start()
	}
	if err := l.wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		l.t.Fatal(err)
	}
	stderr := l.stderr.String()
	if l.ProcessState.ExitCode() != status || len(phrases) == 0 && stderr != "" || strings.Contains(stderr, "DATA RACE") {
		l.t.Fatalf("%q: %v, want status %d; standard error:\n%s", l.Args[1:], l.ProcessState, status, stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(stderr, phrase) {
			l.t.Errorf("no %q in:\n%s", phrase, stderr)
		}
	}
	return l
}

// prints checks the lines of standard output, in any order.
func (l *launch) prints(lines ...string) {
	l.t.Helper()
	got := strings.FieldsFunc(l.stdout.String(), func(r rune) bool { return r == '\n' })
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(lines))) {
		l.t.Errorf("%q printed %q, want %q", l.Args[1:], got, lines)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func atoi(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(text))
	must(t, err)
	return n
}

// A tether is a file that each process of the role "cling" locks until it dies. Unlike a process
// id, that works across namespaces.
type tether string

func newTether(t *testing.T) tether {
	path := filepath.Join(t.TempDir(), "tether")
	must(t, os.WriteFile(path, nil, 0o600))
	return tether(path)
}

func (path tether) held(t *testing.T) bool {
	file, err := os.Open(string(path))
	must(t, err)
	defer func() { must(t, file.Close()) }()
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

func (path tether) awaitFree(t *testing.T) {
	t.Helper()
	start := time.Now()
	eventually(t, func() bool { return !path.held(t) }, "the job's processes to end")
	t.Logf("the last process ended after %v", time.Since(start))
}

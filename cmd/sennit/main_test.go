package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/internal/tools/launch"
)

// The tests run their own binary as the command.
func TestMain(m *testing.M) {
	if os.Getenv("TEST_AS_SENNIT") != "" {
		var job launch.Job
		if os.Getenv(heldTimeout) != "" {
			job.Timer, job.NodeTimeout = timeoutOnSignal, time.Hour
		}
		os.Exit(execute(job))
	}
	os.Exit(m.Run())
}

// With this variable set, a launcher times out when it gets SIGUSR1.
const heldTimeout = "TEST_HELD_TIMEOUT"

func timeoutOnSignal(time.Duration) <-chan time.Time {
	signals, expired := make(chan os.Signal, 1), make(chan time.Time, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		<-signals
		expired <- time.Now()
	}()
	return expired
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// sennitCommand has none of the caller's settings, and a home of its own.
func sennitCommand(t *testing.T, env []string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(testContext(t), self, args...)
	cmd.Env = slices.Concat([]string{"TEST_AS_SENNIT=1", "SENNIT_SECRET=" + testkit.Secret, "HOME=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}, env)
	return cmd
}

type outcome struct {
	stdout, stderr string
	status         int
}

func finish(t *testing.T, cmd *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	o := outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	if all := o.stdout + o.stderr; strings.Contains(all, testkit.Secret) || strings.Contains(all, "\x1b") {
		t.Errorf("the output has the secret or an escape: %q", all)
	}
	return o
}

func runSennit(t *testing.T, env []string, args ...string) outcome {
	t.Helper()
	return finish(t, sennitCommand(t, env, args...))
}

// want checks the status, and that the output has each phrase, whatever its spacing.
func (o outcome) want(t *testing.T, status int, phrases ...string) outcome {
	t.Helper()
	if o.status != status {
		t.Fatalf("status %d, want %d:\n%s%s", o.status, status, o.stdout, o.stderr)
	}
	all := strings.Join(strings.Fields(o.stdout+o.stderr), " ")
	for _, phrase := range phrases {
		if !strings.Contains(all, phrase) {
			t.Errorf("no %q in:\n%s%s", phrase, o.stdout, o.stderr)
		}
	}
	return o
}

func decode[T any](t *testing.T, o outcome) (report T) {
	t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &report); err != nil {
		t.Fatalf("%v in:\n%s", err, o.stdout)
	}
	return report
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for line, phrase := range map[string]string{
		"bnech":                                  "Did you mean this? bench",
		"bench extra":                            `"extra"`,
		"bench --fast":                           "--fast",
		"bench --transport udp":                  `--transport is "udp", but accepts shm, tcp`,
		"bench --progress spin":                  "accepts adaptive, block or poll",
		"bench --sizes 8,,16":                    `--sizes: "" is not a size`,
		"bench --sizes -1":                       `--sizes: "-1" is not a size`,
		"bench --sizes 2GiB":                     "over the limit of 1 GiB",
		"bench --time 0":                         "--time is 0s",
		"bench --connect=":                       "--connect needs a value",
		"bench --listen 127.0.0.1:0 --connect x": "--connect is for the other host",
		"bench --listen 127.0.0.1:0 --sizes 8":   "--sizes is for the other host",
		"bench --suite fast":                     "accepts p2p, coll or all",
		"bench --ranks 1":                        "--ranks is 1, but accepts 2 to",
		"bench --suite p2p --ranks 4":            "--ranks is for the collectives",
		"bench --suite coll --sizes 8":           "--sizes is for messages",
		"bench --suite coll --connect x":         "run on one host",
		"info extra":                             `"extra"`,
		"ping":                                   "accepts 1 arg",
		"ping nonsense\x1b[2J":                   "is not host:port",
		"ping --count 0 127.0.0.1:1":             "--count is 0",
		"ping --timeout -1s 127.0.0.1:1":         "--timeout is -1s",
	} {
		if o := runSennit(t, nil, strings.Fields(line)...).want(t, exitUsage, phrase, "--help"); o.stdout != "" {
			t.Errorf("%q printed %q", line, o.stdout)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, args := range [][]string{{"bench"}, {"info"}, {"ping", "127.0.0.1:1"}} {
		runSennit(t, []string{"SENNIT_PROGRESS=fast"}, args...).want(t, exitFailed, `SENNIT_PROGRESS is "fast", but accepts`)
	}
}

func TestScaled(t *testing.T) {
	for us, want := range map[float64]string{0.254: "0.25 µs", 9.996: "10.0 µs", 99.96: "100 µs", 999.6: "1.00 ms", 2.5e9: "2500 s"} {
		if got := microseconds(us); got != want {
			t.Errorf("%v gave %q, want %q", us, got, want)
		}
	}
}

package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func TestMain(m *testing.M) {
	if os.Getenv("TEST_AS_WORKERS") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type process struct {
	*exec.Cmd
	t       *testing.T
	scanner *bufio.Scanner
	lines   []string
	name    string // its first line: an address, or an identity
}

func start(ctx context.Context, t *testing.T, args ...string) *process {
	self, err := os.Executable()
	must(t, err)
	p := &process{Cmd: exec.CommandContext(ctx, self, args...), t: t}
	p.Env = []string{"TEST_AS_WORKERS=1", "SENNIT_SECRET=" + testkit.Secret, "TMPDIR=" + t.TempDir()}
	p.Stderr = os.Stderr
	out, err := p.StdoutPipe()
	must(t, err)
	must(t, p.Start())
	t.Cleanup(func() { _, _ = p.Process.Kill(), p.Wait() })
	p.scanner = bufio.NewScanner(out)
	p.name = p.says("")
	return p
}

// says waits until the process has printed a line with this start.
func (p *process) says(format string, args ...any) string {
	p.t.Helper()
	want := fmt.Sprintf(format, args...)
	for {
		if i := slices.IndexFunc(p.lines, func(line string) bool { return strings.HasPrefix(line, want) }); i >= 0 {
			return p.lines[i]
		}
		if !p.scanner.Scan() {
			p.t.Fatalf("no %q in:\n%s", want, strings.Join(p.lines, "\n"))
		}
		p.lines = append(p.lines, p.scanner.Text())
	}
}

// ends waits for a clean exit, and gives all that the process printed.
func (p *process) ends() string {
	p.t.Helper()
	for p.scanner.Scan() {
		p.lines = append(p.lines, p.scanner.Text())
	}
	must(p.t, p.Wait())
	return strings.Join(p.lines, "\n")
}

// The first two files are named pipes, which keep a worker at its work until the test fills them.
func TestFrozenWorkerKeepsItsFileAndKilledOneLosesIt(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	directory := t.TempDir()
	content := func(name string) []byte { return bytes.Repeat([]byte(name), 4<<20) }
	fill := func(name string) { must(t, os.WriteFile(filepath.Join(directory, name), content(name), 0o600)) }
	for _, name := range []string{"a", "b"} {
		must(t, syscall.Mkfifo(filepath.Join(directory, name), 0o600))
	}
	plain := strings.Split("cdefghij", "")
	for _, name := range plain {
		fill(name)
	}

	coordinator := start(ctx, t, "coordinate", directory)
	loadedBy := func(name string, worker *process) {
		t.Helper()
		data := content(name)
		coordinator.says(`%q loaded by %s: %d bytes, sum "%x"`, name, worker.name, len(data), sha256.Sum256(data))
	}
	frozen := start(ctx, t, "work", coordinator.name)
	frozen.says(`loading "a"`)
	must(t, frozen.Process.Signal(syscall.SIGSTOP))
	killed := start(ctx, t, "work", coordinator.name)
	killed.says(`loading "b"`)
	healthy := start(ctx, t, "work", coordinator.name)
	for _, name := range plain {
		loadedBy(name, healthy)
	}
	coordinator.says("worker %s is stalled", frozen.name)

	must(t, killed.Process.Kill())
	coordinator.says(`"b" goes to another worker: calling "load": peer %s lost`, killed.name)
	healthy.says(`loading "b"`)
	fill("b")
	loadedBy("b", healthy)

	must(t, frozen.Process.Signal(syscall.SIGCONT))
	fill("a")
	loadedBy("a", frozen)

	if out := coordinator.ends(); strings.Count(out, "goes to another") != 1 || strings.Count(out, "loaded by") != len(plain)+2 {
		t.Errorf("work was repeated:\n%s", out)
	}
	frozen.ends()
	healthy.ends()
}

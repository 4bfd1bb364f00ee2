//go:build system

package mpi

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/testing/netlab"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func mpich(t *testing.T, path string) string { return other(t, "mpich", path) }

// other gives a path under another MPI library's tree.
func other(t *testing.T, library, path string) string {
	t.Helper()
	dir := os.Getenv("TOOLS")
	if dir == "" {
		cache, err := os.UserCacheDir()
		must(t, err)
		dir = filepath.Join(cache, "sennit-tools")
	}
	testkit.NeedPrograms(t, filepath.Join(dir, library, "bin", "mpiexec"))
	return filepath.Join(dir, library, path)
}

func mpichFlags(t *testing.T) []string {
	return []string{"-DMPI_ABI", "-I" + mpich(t, "include"), "-L" + mpich(t, "lib"), "-Wl,-rpath-link," + mpich(t, "lib"), "-lmpi_abi"}
}

// ourFlags reads the pkg-config file, so that the tests do not need that program.
func ourFlags(t *testing.T) (flags []string) {
	variables := map[string]string{"pcfiledir": ours(t, "lib/pkgconfig")}
	for line := range strings.Lines(read(t, ours(t, "lib/pkgconfig/mpi_abi.pc"))) {
		line = os.Expand(strings.TrimSpace(line), func(name string) string { return variables[name] })
		if field, value, _ := strings.Cut(line, ": "); field == "Cflags" || field == "Libs" {
			flags = append(flags, strings.Fields(value)...)
		} else if name, value, found := strings.Cut(line, "="); found {
			variables[name] = value
		}
	}
	return flags
}

// portable knows only MPICH's header and library, and own only ours.
func portable(t *testing.T) string {
	return compile(t, "cc", "portable", "testdata/portable/*.c", mpichFlags(t)...)
}

func own(t *testing.T) string {
	return compile(t, ours(t, "bin/mpicc"), "own", "testdata/own/*.c", "-lm")
}

// A host has only loopback, unless the test gives it more.
type host struct {
	*netlab.Host
	t   *testing.T
	dir string
}

func newHost(t *testing.T) host { return host{netlab.Test(t).Host("alpha"), t, t.TempDir()} }

type run struct {
	*netlab.Process
	t              *testing.T
	stdout, stderr bytes.Buffer
}

var secret = rand.Text()

// start takes variables and then a command, as env does.
func (h host) start(words ...string) *run {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	h.t.Cleanup(cancel)
	r := &run{t: h.t}
	cmd := exec.CommandContext(ctx, "env", words...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + h.dir, "SENNIT_SECRET=" + secret}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = h.dir, &r.stdout, &r.stderr, 10*time.Second
	r.Process = h.Start(cmd)
	return r
}

// sennit takes more flags for "sennit run --mpi", and then the program.
func (h host) sennit(ranks int, words ...string) *run {
	return h.start(append([]string{ours(h.t, "bin/sennit"), "run", "--mpi", "--timeout=2m", "-n", strconv.Itoa(ranks)}, words...)...)
}

// hydra runs a program on the library in a directory. MPICH's ranks spin unless told to yield.
func (h host) hydra(library string, ranks int, words ...string) *run {
	return h.start(append([]string{mpich(h.t, "bin/mpiexec"), "-genv", "LD_LIBRARY_PATH", library,
		"-genv", "MPIR_CVAR_ENABLE_HEAVY_YIELD", "1", "-n", strconv.Itoa(ranks)}, words...)...)
}

func (r *run) status() int {
	err := r.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	must(r.t, err)
	return 0
}

// want checks the exit status, and that the standard error has these phrases, or with none is empty.
func (r *run) want(status int, phrases ...string) (stdout string) {
	r.t.Helper()
	got := r.status()
	lacks := func(phrase string) bool { return !strings.Contains(r.stderr.String(), phrase) }
	if got != status || slices.ContainsFunc(phrases, lacks) || phrases == nil && r.stderr.Len() > 0 || !lacks("goroutine ") {
		r.t.Fatalf("got status %d, want %d and %q:\n%s%s", got, status, phrases, &r.stdout, &r.stderr)
	}
	return r.stdout.String()
}

// printed gives what the ranks of portable wrote under a prefix.
func (h host) printed(prefix string, ranks int) (all string) {
	for rank := range ranks {
		all += fmt.Sprintf("rank %d\n%s", rank, read(h.t, filepath.Join(h.dir, fmt.Sprint(prefix, ".", rank))))
	}
	return all
}

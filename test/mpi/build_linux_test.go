//go:build cgo || system

package mpi

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

const patience = 3 * time.Minute

// built is where the library and the programs go, once for all tests.
var built string

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "mpi"); err != nil {
		panic(err)
	}
	status := m.Run()
	if err := os.RemoveAll(built); err != nil {
		panic(err)
	}
	os.Exit(status)
}

func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	testkit.NeedPrograms(t, name)
	out, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, out)
	}
	return string(out)
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}

// ours gives a path under what "make mpi" builds.
func ours(t *testing.T, path string) string {
	t.Helper()
	if missing(filepath.Join(built, "lib", "pkgconfig", "mpi_abi.pc")) {
		testkit.NeedPrograms(t, "cc")
		output(t, "../../bindings/mpi/build", built)
	}
	return filepath.Join(built, path)
}

func compile(t *testing.T, compiler, name, sources string, flags ...string) string {
	t.Helper()
	program := filepath.Join(built, name)
	if missing(program) {
		output(t, compiler, slices.Concat([]string{"-O1", "-Wall", "-pthread", "-o", program}, glob(t, sources), flags)...)
	}
	return program
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got+"\n(end)", "\n"), strings.Split(want+"\n(end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("line %d is\n%s\nwant\n%s", i+1, gotLines[i], wantLines[i])
		}
	}
}

func done(ranks int) string { return strings.Repeat("done\n", ranks) }

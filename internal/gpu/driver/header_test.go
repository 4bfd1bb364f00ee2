//go:build system && linux

package driver

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/fakecuda"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func TestDeclarationsMatchTheRealHeader(t *testing.T) {
	testkit.NeedPrograms(t, "c++")
	headers, _ := filepath.Glob(filepath.Join(os.Getenv("TOOLS"), "cuda-headers/targets/*/include/cuda.h"))
	if len(headers) == 0 {
		testkit.Lacking(t, "needs cuda.h: make test-system installs it")
	}
	include := filepath.Dir(headers[0])
	compile := func(flags ...string) ([]byte, error) {
		return exec.Command("c++", append(flags, "-std=c++17", "-fsyntax-only", "-Wall", "-Werror", "-isystem", include, "testdata/compare.cc")...).CombinedOutput()
	}
	if out, err := compile(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	if _, err := compile("-DWITH_A_MISTAKE"); err == nil {
		t.Error("a wrong declaration passes")
	}
	if err := fakecuda.CheckAgainst(t.TempDir(), include); err != nil {
		t.Error(err)
	}
}

//go:build cgo

package mpi

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/fakecuda"
)

// onStandIn runs a role of testdata/gpu, with the stand-in as its CUDA driver.
func onStandIn(t *testing.T, transport string, ranks int, role string) {
	t.Helper()
	program, driver := compile(t, ours(t, "bin/mpicc"), "gpu", "testdata/gpu/*.c", "-Wextra", "-Werror", "-ldl"), filepath.Join(built, "driver")
	if missing(driver) {
		must(t, os.Mkdir(driver, 0o700))
		_, err := fakecuda.Build(driver)
		must(t, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, ours(t, "bin/sennit"), "run", "--mpi", "--timeout=2m", "-n", strconv.Itoa(ranks), program, role)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir, "LD_LIBRARY_PATH=" + driver, "SENNIT_INTERFACES=127.0.0.1", "SENNIT_TRANSPORTS=" + transport}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	equal(t, string(out), done(ranks))
}

func TestGPUMemoryGivesWhatHostMemoryDoes(t *testing.T) {
	for _, role := range []string{"messages", "collectives", "long", "local", "windows"} {
		for _, transport := range []string{"shm", "tcp"} {
			t.Run(role+"/"+transport, func(t *testing.T) { onStandIn(t, transport, 3, role) })
		}
	}
}

func TestGPUPromises(t *testing.T) {
	for _, role := range []string{"late", "early", "scattered", "direct", "order", "refusals", "faults"} {
		t.Run(role, func(t *testing.T) { onStandIn(t, "shm", 2, role) })
	}
}

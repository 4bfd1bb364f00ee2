//go:build system

package launchers

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func TestAnMPIProgramUnderSlurm(t *testing.T) {
	testkit.NeedPrograms(t, "cc")
	dir := t.TempDir()
	program, lib := filepath.Join(dir, "rank"), filepath.Join(dir, "lib")
	for _, argv := range [][]string{
		{"../../bindings/mpi/build", dir},
		{"cc", "testdata/rank.c", "-o", program, "-I" + filepath.Join(dir, "include"), "-L" + lib, "-Wl,-rpath," + lib, "-lmpi_abi"},
	} {
		if said, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", argv[0], err, said)
		}
	}
	c := startSlurm(t)
	const spread = " --quiet -N 2 -n 4 --ntasks-per-node=2 "
	for _, launcher := range [][]string{
		strings.Fields("srun --mpi=none" + spread),
		strings.Fields("srun --mpi=pmi2" + spread),
		slices.Concat(strings.Fields("salloc"+spread), []string{tool(t, "mpich", "mpiexec"), "-iface", "eth0", "-n", "4"}),
	} {
		words := append(launcher, program)
		wantJob(t, twoHosts, c.launch(t, 0, plain, words...))
		wantFailure(t, "MPI_Abort was called with code 3", c.launch(t, 0, "abort", words...))
	}
}

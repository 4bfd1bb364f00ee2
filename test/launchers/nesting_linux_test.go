//go:build system

package launchers

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// stale are variables that an earlier job has left in a shell.
var stale = []string{
	"RANK=0 WORLD_SIZE=1 MASTER_ADDR=cn1 MASTER_PORT=29500",
	"RANK=5 WORLD_SIZE=8 MASTER_ADDR=cn1 MASTER_PORT=29500 TORCHELASTIC_RUN_ID=none",
	"SENNIT_RANK=0 SENNIT_SIZE=1 SENNIT_LOCAL_RANK=0 SENNIT_JOB=old SENNIT_ROOT=0123456789abcdef0123456789abcdef@127.0.0.1:9",
	"PMI_RANK=0 PMI_SIZE=1 PMI_FD=99 MPI_LOCALNRANKS=4",
	"PMI_ID=0 PMI_PORT=127.0.0.1:9",
	"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_LOCAL_SIZE=1",
}

func sennitRun(t *testing.T) []string {
	path := filepath.Join(t.TempDir(), "sennit")
	if said, err := exec.Command("go", "build", "-o", path, "../../cmd/sennit").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	return []string{path, "run"}
}

func TestNestingOnOneHost(t *testing.T) {
	c := newCluster(t, "cn1")
	hydra := tool(t, "mpich", "mpiexec")
	all := map[string][]string{"hydra": {hydra}, "hydra on a port": {hydra, "-pmi-port"}, "openmpi": openMPI(t), "sennit": sennitRun(t)}
	for name, inner := range all {
		t.Run(name, func(t *testing.T) {
			four := with(inner, "-n 4")
			for _, variables := range append(stale, "SENNIT_RANK=0 SENNIT_SIZE=1", "SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1") {
				t.Log(variables)
				wantJob(t, oneHost, c.launch(t, 0, plain, slices.Concat(strings.Fields(variables), four)...))
			}
			for outerName, outer := range all {
				if name != "openmpi" || outerName != name { // mpirun refuses to run below itself
					t.Log("below", outerName)
					wantJob(t, oneHost, c.launch(t, 0, parent, slices.Concat(with(outer, "-n 1"), four)...))
				}
			}
		})
	}
}

func testNestingInSlurm(t *testing.T, c *cluster) {
	for _, mpi := range []string{"none", "pmi2"} {
		srun := " srun --quiet -N 2 -n 4 --ntasks-per-node=2 --mpi=" + mpi
		for _, variables := range stale {
			t.Log(variables, srun)
			wantJob(t, twoHosts, c.launch(t, 0, plain, strings.Fields(variables+srun)...))
		}
		wantFailure(t, "cannot tell which is meant for it: unset SENNIT_RANK", c.launch(t, 0, plain, strings.Fields("SENNIT_RANK=0 SENNIT_SIZE=1"+srun)...))

		one := strings.Fields("srun --quiet -w cn1 -n 1 -c 4 --mpi=" + mpi)
		for _, inner := range [][]string{with(sennitRun(t), "--host localhost:4"), with([]string{tool(t, "mpich", "mpiexec")}, "-launcher fork -n 4")} {
			wantJob(t, oneHost, c.launch(t, 0, parent, slices.Concat(one, inner)...))
		}
	}
}

func TestPMIxAlone(t *testing.T) {
	c := newCluster(t, "cn1")
	prterun := with([]string{tool(t, "openmpi", "prterun")}, "--allow-run-as-root --map-by :oversubscribe -n 4")
	wantFailure(t, "PMIX_RANK is set, but SENNIT_SIZE is not set", c.launch(t, 0, plain, prterun...))
	wantJob(t, oneHost, c.launch(t, 0, parent, with(prterun, "-x SENNIT_SIZE=4 -x SENNIT_ROOT=localhost")...))
}

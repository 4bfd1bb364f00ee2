//go:build system

package launchers

import (
	"slices"
	"strings"
	"testing"
)

// torchrun's own warnings are of no interest, and its ranks' failures show in its status.
func torchrun(t *testing.T, flags string) []string {
	return with([]string{"sh", "-c", `"$@" 2>"log.$$" || { cat "log.$$" >&2; exit 1; }`, "sh", tool(t, "pytorch-cpu", "torchrun")}, "--no-python "+flags)
}

func TestTorchrunOnOneHost(t *testing.T) {
	c := newCluster(t, "cn1")
	four := torchrun(t, "--nproc-per-node 4 --master-addr 127.0.0.1")
	for _, outer := range [][]string{nil, {tool(t, "mpich", "mpiexec"), "-n", "1"}, with(sennitRun(t), "-n 1")} {
		wantJob(t, oneHost, c.launch(t, 0, parent, slices.Concat(outer, four)...))
	}
}

func TestTorchrunAcrossHosts(t *testing.T) {
	c := startSlurm(t)
	const flags = "--nnodes 2 --nproc-per-node 2 "
	t.Run("the first is given localhost", func(t *testing.T) {
		wantJob(t, twoHosts,
			c.launch(t, 0, plain, torchrun(t, flags+"--node-rank 0 --master-addr localhost")...),
			c.launch(t, 1, plain, torchrun(t, flags+"--node-rank 1 --master-addr cn1")...))
	})
	t.Run("below srun, and restarted", func(t *testing.T) {
		elastic := torchrun(t, flags+"--max-restarts 2 --rdzv-backend c10d --rdzv-endpoint cn2 --rdzv-id train")
		wantJob(t, twoHosts, c.launch(t, 0, restarted, slices.Concat(strings.Fields("srun --quiet --mpi=pmi2 -N 2 -n 2"), elastic)...))
	})
}

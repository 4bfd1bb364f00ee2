//go:build system

package launchers

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	oneHost  = "cn1 cn1 cn1 cn1"
	twoHosts = "cn1 cn1 cn2 cn2"
	brief    = "SENNIT_JOIN_TIMEOUT=4s"
)

func openMPI(t *testing.T) []string {
	return []string{tool(t, "openmpi", "mpirun"), "--allow-run-as-root", "--oversubscribe"}
}

func with(launcher []string, more string) []string {
	return slices.Concat(launcher, strings.Fields(more))
}

func TestMPILaunchersOnOneHost(t *testing.T) {
	for name, launcher := range map[string][]string{
		"hydra": {tool(t, "mpich", "mpiexec")}, "hydra on a port": {tool(t, "mpich", "mpiexec"), "-pmi-port"}, "openmpi": openMPI(t),
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "cn1")
			four := with(launcher, "-n 4")
			wantJob(t, "cn1", c.launch(t, 0, plain, with(launcher, "-n 1")...))
			wantJob(t, strings.Repeat("cn1 ", 32), c.launch(t, 0, plain, with(launcher, "-n 32")...))
			wantJob(t, oneHost, c.launch(t, 0, parent, four...))
			wantJob(t, oneHost, c.launch(t, 0, plain, with(four, "env SENNIT_TRANSPORTS=tcp SENNIT_INTERFACES=ib0")...))
			for _, r := range []*run{c.launch(t, 0, plain, four...), c.launch(t, 0, plain, four...), c.launch(t, 0, plain, four...)} {
				wantJob(t, oneHost, r)
			}
			wantFailure(t, "ranks 2-3 of 4 never came", c.launch(t, 0, absent, with(four, "env "+brief)...))
		})
	}
}

func TestHydraEndsTheJobWhenARankExitsEarly(t *testing.T) {
	c := newCluster(t, "cn1")
	for _, flags := range []string{"-n 3", "-pmi-port -n 3"} {
		r := c.launch(t, 0, quitter, with([]string{tool(t, "mpich", "mpiexec")}, flags)...)
		if err := r.Wait(); !strings.Contains(r.stdout.String(), "quitting") || strings.Contains(r.stderr.String(), "ran on") {
			t.Errorf("%s ended with %v, and said:\n%s%s", flags, err, &r.stdout, &r.stderr)
		}
	}
}

func TestSlurm(t *testing.T) {
	c := startSlurm(t)
	const spreadFlags = " -N 2 -n 4 --ntasks-per-node=2 "
	for _, mpi := range []string{"none", "pmi2"} {
		t.Run("srun --mpi="+mpi, func(t *testing.T) {
			srun := []string{"srun", "--quiet", "--mpi=" + mpi}
			spread := with(srun, spreadFlags)
			wantJob(t, oneHost, c.launch(t, 0, plain, with(srun, "-w cn1 -N 1 -n 4")...))
			wantJob(t, twoHosts, c.launch(t, 0, parent, spread...))
			wantJob(t, twoHosts, c.launch(t, 0, plain, with(spread, "env SENNIT_INTERFACES=ib0")...))
			for _, r := range []*run{c.launch(t, 0, plain, spread...), c.launch(t, 0, plain, spread...)} {
				wantJob(t, twoHosts, r)
			}
		})
	}
	t.Run("task 0 is not on the first host", func(t *testing.T) {
		hosts := "SLURM_HOSTFILE=" + c.write(t, "order", "cn2\ncn1\ncn2\ncn1\n", 0o644)
		for _, mpi := range []string{"none", "pmi2", "cray_shasta"} {
			wantJob(t, "cn2 cn1 cn2 cn1", c.launch(t, 0, plain, hosts, "srun", "--quiet", "--mpi="+mpi, "--distribution=arbitrary", "-n", "4"))
		}
	})
	t.Run("an early exit under PMI leaves the others running", func(t *testing.T) {
		wantJob(t, "cn1 cn1 cn2", c.launch(t, 0, survivor, strings.Fields("srun --mpi=pmi2 --quiet"+spreadFlags)...))
	})
	t.Run("nested", func(t *testing.T) { testNestingInSlurm(t, c) })
	t.Run("missing ranks under PMI", func(t *testing.T) {
		srun := strings.Fields(brief + " srun --mpi=pmi2 --kill-on-bad-exit" + spreadFlags)
		wantFailure(t, "ranks 2-3 of 4 never came", c.launch(t, 0, absent, srun...))
	})

	salloc := strings.Fields("salloc --quiet" + spreadFlags)
	t.Run("allocation with no step", func(t *testing.T) { wantJob(t, "cn1", c.launch(t, 0, plain, salloc...)) })

	// These start their daemons with srun, so their ranks also have the variables of a Slurm step.
	t.Run("hydra", func(t *testing.T) {
		mpiexec := slices.Concat(salloc, []string{tool(t, "mpich", "mpiexec")})
		wantJob(t, twoHosts, c.launch(t, 0, parent, with(mpiexec, "-iface eth0 -n 4")...))
		wantJob(t, twoHosts, c.launch(t, 0, parent, with(mpiexec, "-iface eth0 -pmi-port -n 4")...))
	})
	t.Run("openmpi", func(t *testing.T) {
		mpirun := with(slices.Concat(salloc, openMPI(t)), "--bind-to none -n 4")
		wantJob(t, twoHosts, c.launch(t, 0, parent, with(mpirun, "-x SENNIT_ROOT=cn1")...))
		wantJob(t, twoHosts, c.launch(t, 0, plain, with(mpirun, "-x SENNIT_ROOT=cn2")...))
		wantFailure(t, "set SENNIT_ROOT", c.launch(t, 0, plain, mpirun...))
	})
}

// launchRanks starts some of four ranks, the first two on one host. In variables, # is the rank,
// and % that on its host.
func (c *cluster) launchRanks(t *testing.T, variables string, ranks ...int) (runs []*run) {
	for _, rank := range ranks {
		own := strings.NewReplacer("#", fmt.Sprint(rank), "%", fmt.Sprint(rank%2)).Replace(variables)
		runs = append(runs, c.launch(t, rank/2, plain, strings.Fields(own)...))
	}
	return runs
}

func TestVariablesAcrossHosts(t *testing.T) {
	c := newCluster(t, "cn1", "cn2")
	const torchrun = "RANK=# LOCAL_RANK=% WORLD_SIZE=4 LOCAL_WORLD_SIZE=2 MASTER_ADDR=cn1 TORCHELASTIC_RUN_ID=none TORCHELASTIC_RESTART_COUNT=0 "
	jobs := []string{
		torchrun + "MASTER_PORT=29500",
		torchrun + "MASTER_PORT=29501",
		torchrun + "MASTER_PORT=29502 MASTER_ADDR=cn2 TORCHELASTIC_RESTART_COUNT=#",
		"SENNIT_RANK=# SENNIT_SIZE=4 SENNIT_ROOT=10.2.0.1:7000",
		"SENNIT_RANK=# SENNIT_SIZE=4 SENNIT_ROOT=cn1 SENNIT_JOB=shared SENNIT_SECRET=" + rand.Text() + rand.Text(),
		"SENNIT_RANK=# SENNIT_SIZE=4 SENNIT_ROOT=cn1 SENNIT_JOB=shared SENNIT_SECRET=" + rand.Text() + rand.Text(),
	}
	// All run at once, and each rank 0 comes last.
	var runs [][]*run
	for _, variables := range jobs {
		runs = append(runs, c.launchRanks(t, variables, 3, 2, 1))
	}
	for i, variables := range jobs {
		runs[i] = append(runs[i], c.launchRanks(t, variables, 0)...)
	}
	for _, each := range runs {
		wantJob(t, twoHosts, each...)
	}

	gaps := c.launchRanks(t, jobs[0]+" "+brief, 0, 3)
	headless := c.launchRanks(t, jobs[1]+" "+brief, 1, 2)
	wantFailure(t, "ranks 1-2 of 4 never came", gaps...)
	wantFailure(t, "never answered at cn1:", headless...)
}

func TestKubernetesVariables(t *testing.T) {
	c := newCluster(t, "train-0", "train-1", "train-2")
	var runs []*run
	for _, pod := range []int{2, 1, 0} {
		runs = append(runs, c.launch(t, pod, parent, fmt.Sprint("JOB_COMPLETION_INDEX=", pod), "SENNIT_SIZE=3"))
	}
	wantJob(t, "train-0 train-1 train-2", runs...)
}

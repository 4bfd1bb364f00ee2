package bootstrap

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// below gives the environment of a process at the end of a chain of others, the outermost first. Each
// is a command and the variables that it adds for its child. A command that starts with ! is a daemon:
// it was started without the variables of those before it, and passes them on.
func below(chain ...string) environment {
	var above []ancestor
	all := ""
	for _, each := range chain {
		command, added, _ := strings.Cut(each, " ")
		own := all
		if name, isDaemon := strings.CutPrefix(command, "!"); isDaemon {
			command, own = name, ""
		}
		above = append([]ancestor{{parse(own).of(0), command}}, above...)
		all += " " + added
	}
	e := parse(all).of(1)
	e.ancestors = func(yield func(ancestor) bool) {
		for _, a := range above {
			if !yield(a) {
				return
			}
		}
	}
	return e
}

const (
	ownRun   = " SENNIT_RANK=0 SENNIT_SIZE=8 SENNIT_LOCAL_RANK=0 SENNIT_JOB=outer SENNIT_ROOT=" + nodeID + "127.0.0.1:9 "
	bareRank = " RANK=1 WORLD_SIZE=9 MASTER_ADDR=gpu2 "
	lone     = " SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_STEP_ID=0 "
)

func TestInnermostLauncherWins(t *testing.T) {
	starts := map[string]string{
		"sennit 0/8 at " + nodeID:  "sennit" + ownRun,
		"torchrun 2/3 at gpu1:0":   "pt_elastic" + torchrun,
		"pmi 3/4 at :0":            "hydra_pmi_proxy" + hydra,
		"pmi-port 2/0":             "hydra_pmi_proxy PMI_ID=2 PMI_PORT=cn1:9",
		"openmpi 4/5 at 127.0.0.1": "prterun" + openMPI,
		"slurm 5/6 at cn08:0":      "!slurmstepd" + slurm,
	}
	stale := []string{"bash" + bareRank, "bash RANK=0 WORLD_SIZE=1 MASTER_ADDR=gpu2", "bash PMIX_RANK=0", "bash" + pod}
	for _, each := range starts {
		stale = append(stale, each)
	}
	for want, inner := range starts {
		for _, outer := range stale {
			e := below(outer, "bash", inner, "sh")
			e.inheritedSocket = func(int) bool { return !strings.HasPrefix(inner, "!") }
			if got := summarize(e, Options{}); !strings.HasPrefix(got, want) {
				t.Errorf("%s\nbelow %s\n got %s\nwant %s", inner, outer, got, want)
			}
		}
	}
}

func TestVariablesSetByScripts(t *testing.T) {
	const spread = "prted" + openMPI + "OMPI_COMM_WORLD_LOCAL_SIZE=2 "
	for _, c := range [][]string{
		{"sennit 1/2 at head:7000", "hydra_pmi_proxy" + hydra, "sh" + explicit},
		{"pmi 3/4", "sh" + explicit, "hydra_pmi_proxy" + hydra},
		{"sennit 5/6 at head:7000", "!slurmstepd" + slurm + explicit + "SENNIT_RANK=5 SENNIT_SIZE=6"},
		{"unset SENNIT_RANK or SLURM_PROCID", "sh" + explicit, "!slurmstepd" + slurm},
		{"unset SENNIT_RANK or SLURM_PROCID", "sh SENNIT_RANK=0 SENNIT_SIZE=1", "!slurmstepd" + slurm + "SLURM_PROCID=0"},
		{"unset SLURM_PROCID or RANK", "!slurmstepd" + lone + bareRank},
		{"RANK 1/2 at head", "!slurmstepd" + lone, "bash", "sh RANK=1 WORLD_SIZE=2 SENNIT_ROOT=head"},
		{"unset SLURM_PROCID or RANK", "bash RANK=1 WORLD_SIZE=2", "!slurmstepd" + lone},
		{"openmpi 0/1", "bash RANK=1 WORLD_SIZE=2", "prterun" + openMPI + "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1"},
		{"slurm 0/1", "prterun" + openMPI, "!slurmstepd" + lone},
		{"openmpi 0/1", "!slurmstepd" + slurm, "prterun" + openMPI + "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1"},
		{"RANK 1/9 at gpu2", "!slurmstepd" + slurm, "deepspeed" + bareRank},
		{"pmi 3/4", "hydra_pmi_proxy" + hydra, "sh RANK=3 WORLD_SIZE=4 MASTER_ADDR=gpu2"},
		{"RANK 3/4", "hydra_pmi_proxy" + hydra + "PMI_FD=99", "python RANK=3 WORLD_SIZE=4 MASTER_ADDR=gpu2"},
		{"pmi 3/4", "hydra_pmi_proxy" + hydra, "sh RANK=0 WORLD_SIZE=1 MASTER_ADDR=gpu2"},
		{"openmpi 4/5 at gpu2", spread, "sh RANK=4 WORLD_SIZE=5 MASTER_ADDR=gpu2"},
		{"openmpi 4/5 at head:7000", "sh" + explicit, spread},
		{"set SENNIT_ROOT", "sennit" + ownRun, spread},
		{"slurm 5/6", "!slurmstepd" + slurm + hydra + "PMI_FD=99", "python"},
		{"pmi 3/4 at cn08:0 local=false", "hydra_pmi_proxy MPI_LOCALNRANKS=4", "!slurmstepd" + slurm + hydra},
		{"slurm 5/6", "!slurmstepd" + slurm + "PALS_RANKID=5 PMI_RANK=5 PMI_SIZE=6 PMIX_RANK=5"},
	} {
		if got := summarize(below(c[1:]...), Options{}); !strings.Contains(got, c[0]) {
			t.Errorf("%q\n got %s\nwant %s", c[1:], got, c[0])
		}
	}
}

// With no sight of the processes above, as in a container, no rank of several may run alone.
func TestNoSilentJobOfOne(t *testing.T) {
	for _, alone := range []string{"", "SENNIT_RANK=0 SENNIT_SIZE=1", "RANK=0 WORLD_SIZE=1 MASTER_ADDR=a", "RANK=0 WORLD_SIZE=1 TORCHELASTIC_RUN_ID=a", lone} {
		for _, l := range launchers {
			v := parse(alone)
			if v[l.rank] = "1"; l.size != "" {
				v[l.size] = "3"
			}
			for _, sign := range l.requires {
				if v[sign] == "" {
					v[sign] = "3"
				}
			}
			if p, err := detect(v.of(1), Options{}); err == nil && p.size == 1 {
				t.Errorf("%v is a job of one", v)
			}
		}
	}
}

func TestGuessIsNamedWhenJoinFails(t *testing.T) {
	ranks := joinAll(t, config, explicitRanks(2, 2, freshJob()+slurm+"SENNIT_JOIN_TIMEOUT=50ms")[1])
	wantErrors(t, ranks, `SLURM_PROCID="5" SLURM_STEP_NUM_TASKS="6" too, and if that is right, unset SENNIT_RANK`)
}

func TestAncestors(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("there is no /proc")
	}
	if os.Getenv("TEST_ADDED") == "" {
		cmd := exec.Command("sh", "-c", `printf 'a) b (c' >/proc/$$/comm; TEST_ADDED=1 "$0" -test.run='^TestAncestors$'; exit`, os.Args[0])
		cmd.Env = append(os.Environ(), "TEST_KEPT=a=b")
		if said, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, said)
		}
		return
	}
	var got []string
	for a := range ancestors {
		got = append(got, a.command+a.values("TEST_KEPT", "TEST_ADDED"))
	}
	if len(got) < 2 || got[0] != `a) b (c"a=b"""` || got[1] != `bootstrap.test""""` {
		t.Errorf("got %q", got)
	}
}

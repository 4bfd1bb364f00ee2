package bootstrap

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
)

// variables stand in for a process's environment. HOST is its host's name, and MOST_DIRECT sets mostDirect.
type variables map[string]string

func parse(text string) variables {
	v := variables{}
	for word := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(word, "=")
		v[name] = value
	}
	return v
}

const closedFD = 99

func (v variables) of(pid int) environment {
	mostDirect, _ := strconv.Atoi(v["MOST_DIRECT"])
	return environment{
		mostDirect:      mostDirect,
		get:             func(name string) string { return v[name] },
		set:             func(name, value string) { v[name] = value },
		hostname:        func() (string, error) { return v["HOST"], nil },
		pid:             pid,
		self:            process.Self,
		newNode:         sennit.New,
		ancestors:       func(func(ancestor) bool) {},
		inheritedSocket: func(fd int) bool { return fd != closedFD },
	}
}

const (
	explicit = " SENNIT_RANK=1 SENNIT_SIZE=2 SENNIT_ROOT=head:7000 "
	torchrun = " RANK=2 WORLD_SIZE=3 MASTER_ADDR=gpu1 MASTER_PORT=29500 TORCHELASTIC_RUN_ID=none "
	hydra    = " PMI_RANK=3 PMI_SIZE=4 PMI_FD=6 "
	openMPI  = " OMPI_COMM_WORLD_RANK=4 OMPI_COMM_WORLD_SIZE=5 OMPI_COMM_WORLD_LOCAL_SIZE=5 PMIX_NAMESPACE=a@1 "
	slurm    = " SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=6 SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=cn[08-09] "
	pod      = " JOB_COMPLETION_INDEX=6 SENNIT_SIZE=7 HOST=train-6 "
	nodeID   = "0123456789abcdef0123456789abcdef@"
)

func summary(v variables, pid int, o Options) string { return summarize(v.of(pid), o) }

func summarize(e environment, o Options) string {
	p, err := detect(e, o)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s %d/%d at %s:%d local=%v", p.launcher, p.rank, p.size, cmp.Or(p.root.addr, p.root.host), p.root.port, p.local)
}

func TestDetect(t *testing.T) {
	const alone = "none 0/1 at :0 local=true"
	for _, c := range [][2]string{
		{"", alone},
		{"SENNIT_ROOT=head RANK=3", alone},
		{"RANK=0 WORLD_SIZE=1", "RANK 0/1"},
		{"SLURM_PROCID=0 SLURM_JOB_ID=9 SLURM_NTASKS=4", alone},
		{pod + slurm + openMPI + hydra + torchrun + explicit, "sennit 1/2 at head:7000 local=false"},
		{pod + slurm + openMPI + hydra + torchrun, "torchrun 2/3 at gpu1:0 local=false"},
		{pod + slurm + openMPI + hydra, "pmi 3/4 at :0 local=false"},
		{pod + slurm + openMPI, "openmpi 4/5 at 127.0.0.1:0 local=true"},
		{pod + slurm, "slurm 5/6 at cn08:0 local=false"},
		{pod, "kubernetes 6/7 at train-0.train:0 local=false"},
		{pod + "SENNIT_ROOT=train-0.other", "at train-0.other:0"},
		{torchrun + "LOCAL_WORLD_SIZE=3", "at 127.0.0.1:0 local=true"},
		{slurm + "SLURM_STEP_NUM_NODES=1", "at 127.0.0.1:0 local=true"},
		{slurm + "SENNIT_ROOT=[fd00::1]:9", "at fd00::1:9 local=false"},
		{hydra + "MPI_LOCALNRANKS=4", "local=true"},
		{hydra + "MPI_LOCALNRANKS=2 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_NUM_NODES=1 SENNIT_ROOT=localhost", "local=false"},
		{explicit + "SENNIT_ROOT=::1", "at ::1:0 local=true"},
		{explicit + "SENNIT_ROOT=localhost", "local=true"},
		{explicit + "SENNIT_ROOT=" + nodeID + "127.0.0.1:9", "local=true"},
		{explicit + "SENNIT_ROOT=" + nodeID + "127.0.0.1:9,10.0.0.1:9", "local=false"},
		{torchrun + "MASTER_ADDR=localhost LOCAL_WORLD_SIZE=1", "at 127.0.0.1:0 local=false"},
		{"MV2_COMM_WORLD_RANK=1 MV2_COMM_WORLD_SIZE=2 MV2_COMM_WORLD_LOCAL_SIZE=2 MPIRUN_ID=7 PMI_ID=1 PMI_PORT=a:1", "mvapich 1/2 at 127.0.0.1"},
		{"JSM_NAMESPACE_RANK=1 JSM_NAMESPACE_SIZE=2 PMIX_RANK=1 SENNIT_ROOT=a", "jsrun 1/2 at a:0"},
		{"FLUX_TASK_RANK=1 FLUX_JOB_SIZE=2 FLUX_JOB_NNODES=1 FLUX_JOB_ID=f1", "flux 1/2 at 127.0.0.1"},
		{"PALS_RANKID=1 PMI_RANK=1 PMI_SIZE=2 PALS_LOCAL_SIZE=2 PALS_APID=7", "pals 1/2 at 127.0.0.1"},
		{"PALS_RANKID=1 SENNIT_SIZE=2 SENNIT_ROOT=a", "pals 1/2 at a:0"},
		{"PMIX_RANK=1 SENNIT_SIZE=2 SENNIT_ROOT=a", "pmix 1/2 at a:0"},

		{"PMIX_RANK=0", "PMIX_RANK is set, but SENNIT_SIZE is not set: set it to the number of ranks"},
		{"PMI_RANK=0 PMI_SIZE=2 PMI_LOCAL_SIZE=2", `PMI_RANK="0" PMI_SIZE="2" (launcher: PMI with no PMI_FD or PMI_PORT), but cannot tell where rank 0 is: set SENNIT_ROOT`},
		{"PMI_PORT=a:1", "PMI_ID is not set"},
		{"RANK=0 WORLD_SIZE=2", "set SENNIT_ROOT to its host, or unset RANK"},
		{explicit + "SENNIT_RANK=2", `SENNIT_RANK is "2", but accepts a number from 0 to 1, as SENNIT_SIZE is 2`},
		{explicit + "SENNIT_SIZE=many", `SENNIT_SIZE is "many"`},
		{explicit + "SENNIT_SIZE=99999999999", `SENNIT_SIZE is "99999999999"`},
		{explicit + "SENNIT_RANK=", "SENNIT_RANK is not set"},
		{explicit + "SENNIT_ROOT=", "set SENNIT_ROOT"},
		{explicit + "SENNIT_ROOT=head:99999", `SENNIT_ROOT is "head:99999"`},
		{explicit + "SENNIT_ROOT=:7000", `SENNIT_ROOT is ":7000"`},
		{explicit + "SENNIT_ROOT=a:1,b:2", `SENNIT_ROOT is "a:1,b:2"`},
		{explicit + "SENNIT_ROOT=me@head", `SENNIT_ROOT is "me@head"`},
		{explicit + "SENNIT_ROOT=" + nodeID, "SENNIT_ROOT is"},
		{torchrun + "MASTER_ADDR=a/b", `MASTER_ADDR is "a/b"`},
		{hydra + "PMI_FD=-1", `PMI_FD is "-1"`},
		{openMPI + "OMPI_COMM_WORLD_LOCAL_SIZE=2", "set SENNIT_ROOT"},
		{slurm + "SLURM_STEP_NODELIST=cn[1", "SLURM_STEP_NODELIST"},
		{pod + "SENNIT_SIZE=", "SENNIT_SIZE is not set"},
		{pod + "HOST=renamed", "set SENNIT_ROOT"},
	} {
		if got := summary(parse(c[0]), 1, Options{}); !strings.Contains(got, c[1]) {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestOptionsComeFirst(t *testing.T) {
	for o, want := range map[Options]string{
		{Rank: 2, Size: 8}:      "options 2/8 at head:7000",
		{Size: 1}:               "options 0/1 at :0 local=true",
		{Root: "other"}:         "sennit 1/2 at other:0",
		{Rank: 8, Size: 8}:      "no rank 8 of 8",
		{Size: -1}:              "no rank 0 of -1",
		{Root: "two endpoints"}: `the root is "two endpoints"`,
	} {
		if got := summary(parse(explicit), 1, o); !strings.Contains(got, want) {
			t.Errorf("%+v gave %s, want %s", o, got, want)
		}
	}
}

func TestJobsHaveDifferentIdentities(t *testing.T) {
	seen := map[string]string{}
	for _, text := range []string{
		torchrun, torchrun + "MASTER_PORT=29501", torchrun + "TORCHELASTIC_RUN_ID=x",
		slurm, slurm + "SLURM_STEP_ID=1", slurm + "SLURM_JOB_ID=10", slurm + "SLURM_RESTART_COUNT=1", slurm + "SENNIT_JOB=x",
		openMPI, openMPI + "PMIX_NAMESPACE=a@2", pod, pod + "HOST=test-6",
	} {
		p, err := detect(parse(text).of(1), Options{})
		if other, same := seen[p.jobID]; same || err != nil {
			t.Errorf("%s has the identity of %s (%v)", text, other, err)
		}
		seen[p.jobID] = text
	}
}

func TestRestartCountIsEachAgentsOwn(t *testing.T) {
	a, errA := detect(parse(torchrun+"TORCHELASTIC_RESTART_COUNT=0").of(1), Options{})
	b, errB := detect(parse(torchrun+"TORCHELASTIC_RESTART_COUNT=1").of(1), Options{})
	if errA != nil || errB != nil || a.jobID != b.jobID {
		t.Errorf("got %q, %v and %q, %v", a.jobID, errA, b.jobID, errB)
	}
}

func TestChildOfARankIsNotThatRank(t *testing.T) {
	for _, text := range []string{explicit, torchrun + slurm, hydra + slurm, openMPI + slurm, pod, explicit + hydra + slurm, "PMI_ID=0 PMI_PORT=a:1"} {
		v := parse(text)
		before := summary(v, 1, Options{})
		p, err := detect(v.of(1), Options{})
		if err != nil {
			t.Fatal(err)
		}
		v.of(1).markJoined(p)
		if p.usesPMI() {
			before = "only once"
		}
		if got := summary(v, 1, Options{}); !strings.Contains(got, before) {
			t.Errorf("%s: the rank itself is now %s, want %s", text, got, before)
		}
		if got := summary(v, 2, Options{}); !strings.HasPrefix(got, "none 0/1") {
			t.Errorf("%s: its child is %s", text, got)
		}
		maps.Copy(v, parse(openMPI+"PMIX_NAMESPACE=inner"))
		if got := summary(v, 3, Options{}); got != "openmpi 4/5 at 127.0.0.1:0 local=true" {
			t.Errorf("%s: a rank of a job that it launched is %s", text, got)
		}
	}
}

func TestTimeoutSetting(t *testing.T) {
	for text, want := range map[string]time.Duration{"": DefaultTimeout, "90s": 90 * time.Second, "90": 0, "0s": 0} {
		got, err := variables{"SENNIT_JOIN_TIMEOUT": text}.of(1).timeout(0)
		if got != want || want == 0 && !strings.Contains(fmt.Sprint(err), "SENNIT_JOIN_TIMEOUT") {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

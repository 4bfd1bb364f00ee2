package run

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/tools/topology"
)

func TestRanksAreBoundOnlyWhenAsked(t *testing.T) {
	machine, err := topology.This()
	must(t, err)
	show := []string{"sh", "-c", `echo $SENNIT_RANK $(sed -n 's/^Cpus_allowed_list://p' /proc/self/status) $OMP_NUM_THREADS`}
	var want []string
	for rank := range 3 {
		want = append(want, fmt.Sprint(rank, machine.CPUs[rank%len(machine.CPUs)], 1))
	}
	command(t, slices.Concat([]string{"-n", "3", "--bind-to", "hwthread", "--report-bindings"}, show)...).
		want(0, "rank 2 on", "is bound to CPUs").prints(want...)
	command(t, "-n", "2", "--map-by", "core", "--bind-to", "none", "nproc").with("OMP_NUM_THREADS=x").
		want(0).prints(fmt.Sprint(runtime.NumCPU()), fmt.Sprint(runtime.NumCPU()))
	command(t, "-n", "1", "--map-by", "slot:PE=60000", "echo", "ran").want(1, "60000 cores").prints()
}

func TestThreadsAreSharedOut(t *testing.T) {
	show := func(flags string, env ...string) *launch {
		return remote(t, append(strings.Fields(flags), "sh", "-c", "echo ${OMP_NUM_THREADS-unset}")...).with(env...).want(0)
	}
	half := fmt.Sprint(max(1, runtime.GOMAXPROCS(0)/2))
	show("-H localhost:2,far").prints(half, half, "unset")
	show("-H localhost,far:2", "OMP_NUM_THREADS=7").prints("7", "7", "7")
	show("-n 2 -x OMP_NUM_THREADS=5").prints("5", "5")
}

package main

import (
	"fmt"
	"strings"
	"testing"
)

func execute(args ...string) (string, error) {
	var out strings.Builder
	c := command()
	c.SetArgs(args)
	c.SetOut(&out)
	c.SetErr(new(strings.Builder))
	err := c.Execute()
	return out.String(), err
}

func TestBadInputIsNamed(t *testing.T) {
	for args, want := range map[string]string{
		"--rounds 5":            "--rounds is 5",
		"--rounds 0":            "--rounds is 0",
		"--transport udp":       "--transport is",
		"--ranks 1":             "--ranks is",
		"--ranks 2,65":          "--ranks is",
		"--hosts 3":             "--hosts is",
		"--ranks 5":             "no row fits",
		"--ranks 8 latency:8":   "no row fits",
		"--sweep halo:8":        "not both",
		"--works nap":           "the works are latency,",
		"--sizes 1,lots":        `"lots" is not a size`,
		"halo":                  "give a size",
		"halo:":                 "is not a size",
		"halo:0":                "from 1 B to 64 MiB",
		"halo:65M":              "from 1 B to 64 MiB",
		"halo:8 barrier:8":      "has no size",
		"put":                   "give a size",
		"fetchadd:4":            "no row fits",
		"--ranks 3 get:8":       "no row fits",
		"--mpi put:8":           "no row fits",
		"--from a.json --mpi":   "[from mpi]",
		"--from a.json b.json":  "commas",
		"--from /missing.json":  "/missing.json",
		"--from plan_test.go":   "plan_test.go: invalid character",
		"--from= --chart=x.svg": "--from takes files",
	} {
		if _, err := execute(strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", args, err, want)
		}
	}
}

func TestPlan(t *testing.T) {
	for _, c := range []struct {
		options
		want, leftOut string
	}{{
		options: options{hosts: []int{2}},
		want:    "shared memory, 2 hosts, 8 ranks [allreduce 4 MiB];",
	}, {
		options: options{rows: []string{"halo:64KiB", "barrier", "halo:65536"}, transports: []string{"tcp", "shm", "tcp"}, mpi: true},
		want:    "TCP, MPI, 2 ranks [halo 64 KiB barrier];shared memory, MPI, 2 ranks [halo 64 KiB barrier];",
	}, {
		options: options{sweep: true, works: []string{"late", "barrier", "reducescatter"}, sizes: []string{"1", "32M"}, ranks: []int{2, 3}},
		want:    "shared memory, 2 ranks [late 1 B late 32 MiB barrier reducescatter 32 MiB];shared memory, 3 ranks [barrier];",
		leftOut: `Left out for shared memory, 2 ranks, as the size is not a whole number of float64: reducescatter 1 B.
Left out for shared memory, 3 ranks, as the work is for 2 ranks: late.
Left out for shared memory, 3 ranks, as the size is not a whole number of float64: reducescatter 1 B.
Left out for shared memory, 3 ranks, as the blocks together are over 64 MiB: reducescatter 32 MiB.
`,
	}, {
		options: options{rows: []string{"put:1M", "halo:8", "fetchadd", "fetchadd:8", "fetchadd:64"}},
		want:    "shared memory, 2 ranks [halo 8 B];shared memory, 2 ranks [put 1 MiB fetchadd 8 B];",
		leftOut: "Left out for shared memory, 2 ranks, as the counter is 8 B: fetchadd 64 B.\n",
	}, {
		options: options{sweep: true, works: []string{"get", "fetchadd"}, sizes: []string{"1", "4K"}, ranks: []int{2, 3}},
		want:    "shared memory, 2 ranks [get 1 B get 4 KiB fetchadd 8 B];",
		leftOut: "Left out for shared memory, 3 ranks, as the work is for 2 ranks: get, fetchadd.\n",
	}, {
		options: options{rows: []string{"put:8", "put:1M", "barrier"}, mpi: true},
		want:    "shared memory, MPI, 2 ranks [barrier];",
		leftOut: "Left out for shared memory, MPI, 2 ranks, as Sennit's MPI library has no windows: put.\n",
	}} {
		var log, got strings.Builder
		c.rounds = leastRounds
		heats, err := c.plan(&log)
		for _, h := range heats {
			fmt.Fprintf(&got, "%v %v;", h.setting, h.rows)
			if h.OneSided != h.rows[0].oneSided() {
				t.Errorf("%v would be given to the wrong programs", h.rows)
			}
		}
		if err != nil || got.String() != c.want || log.String() != c.leftOut {
			t.Errorf("%+v gave %s, %v, and the log:\n%s", c.options, &got, err, &log)
		}
	}
}

func TestEveryStandardRowFits(t *testing.T) {
	var log strings.Builder
	if heats, err := (&options{rounds: standardRounds}).plan(&log); err != nil || len(heats) != len(standard) || log.Len() > 0 {
		t.Errorf("got %v, %v, %s", heats, err, &log)
	}
}

func TestAStepsMessagesAreCounted(t *testing.T) {
	for r, want := range map[row]int{{"latency", 8}: 2, {"stream", 4 << 20}: 64, {"late", 4<<20 + 1}: 2, {"halo", 8}: 1, {"gather", 8}: 1, {"put", 8}: 1} {
		if got := r.operations(); got != want {
			t.Errorf("%v counts as %d, want %d", r, got, want)
		}
	}
}

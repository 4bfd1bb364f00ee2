package main

import (
	"encoding/json"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func transports() []string {
	if runtime.GOOS != "linux" {
		return []string{"tcp"}
	}
	return []string{"shm", "tcp"}
}

func wantRows(t *testing.T, report benchReport, transports []string, sizes ...int) {
	t.Helper()
	if len(report.Results) != len(transports)*len(sizes) {
		t.Fatalf("got %+v, want %v at %v", report.Results, transports, sizes)
	}
	for i, row := range report.Results {
		if row.Transport != transports[i/len(sizes)] || row.Bytes != sizes[i%len(sizes)] ||
			row.MeanUS <= 0 || row.P50US <= 0 || row.P99US < row.P50US || row.Samples == 0 || row.MessagesPerSecond <= 0 ||
			math.Abs(row.BytesPerSecond/row.MessagesPerSecond-float64(row.Bytes)) > 0.01 {
			t.Errorf("row %d is %+v", i, row)
		}
	}
}

func TestBenchMeasuresEachTransportInEachMode(t *testing.T) {
	for _, mode := range []string{"adaptive", "block", "poll"} {
		o := runSennit(t, nil, "bench", "--suite", "p2p", "--json", "--time", "5ms", "--sizes", "0,8,100KiB", "--progress", mode).want(t, 0)
		report := decode[benchReport](t, o)
		wantRows(t, report, transports(), 0, 8, 100<<10)
		if report.Progress != mode || o.stderr != "" {
			t.Errorf("asked for %s, got %s and %q", mode, report.Progress, o.stderr)
		}
	}
}

func TestBenchTableFollowsTheEnvironment(t *testing.T) {
	env := []string{"SENNIT_TRANSPORTS=tcp", "SENNIT_PROGRESS=block"}
	runSennit(t, env, "bench", "--time", "5ms", "--sizes", "1k").
		want(t, 0, "transport size latency p50 p99 messages bandwidth tcp 1 KiB", "Progress: block",
			"transport ranks collective size time tcp 2 barrier 0 B", "tcp 2 allreduce 4 MiB", "Results checked")
}

func TestBenchMeasuresTheCollectives(t *testing.T) {
	o := runSennit(t, nil, "bench", "--suite", "coll", "--ranks", "3", "--json", "--time", "5ms").want(t, 0)
	report := decode[benchReport](t, o)
	var want []collectiveRow
	for _, over := range transports() {
		want = append(want, []collectiveRow{
			{over, 3, "barrier", 0, 0}, {over, 3, "allreduce", 8, 0}, {over, 3, "allreduce", 4 << 20, 0}, {over, 3, "alltoall", 64 << 10, 0},
		}...)
	}
	timed := func(got, want collectiveRow) bool {
		want.MedianUS = got.MedianUS
		return got == want && got.MedianUS > 0
	}
	if !slices.EqualFunc(report.Collectives, want, timed) || report.Results != nil || o.stderr != "" {
		t.Errorf("got %+v and %q", report, o.stderr)
	}
}

func TestBenchListenAndConnect(t *testing.T) {
	for _, transport := range transports() {
		listener := sennitCommand(t, nil, "bench", "--listen", "sennit://127.0.0.1:0", "--json")
		stdout, err := listener.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		if err := listener.Start(); err != nil {
			t.Fatal(err)
		}
		var at map[string]string
		if err := json.NewDecoder(stdout).Decode(&at); err != nil {
			t.Fatal(err)
		}
		// Neither of these uses the listener up.
		runSennit(t, nil, "ping", "-c", "1", "--timeout", "1m", at["addr"]).want(t, 0)
		runSennit(t, []string{"SENNIT_SECRET=" + testkit.OtherSecret}, "bench", "--connect", at["addr"]).want(t, exitFailed, "wrong secret")

		o := runSennit(t, nil, "bench", "--connect", "sennit://"+at["host_port"], "--transport", transport, "--json", "--time", "5ms", "--sizes", "8,1MiB")
		wantRows(t, decode[benchReport](t, o.want(t, 0)), []string{transport}, 8, 1<<20)
		if err := listener.Wait(); err != nil {
			t.Errorf("the listener: %v", err)
		}
	}
}

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func save(t *testing.T, results ...result) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved.json")
	text, err := json.Marshal(report{"the peers", results})
	if err == nil {
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSavedRowsAreMergedPrintedAndDrawn(t *testing.T) {
	first := result{
		setting: setting{Transport: "tcp", Ranks: 2, Hosts: 1}, row: row{"stream", 1024}, Ratio: 3, Low: 0.25, High: 4,
		Usec: map[string][]float64{"Sennit": {9, 0.1234, 0.1}, "UCX": {12.34}, "Open MPI": {12345.6}},
	}
	again, across := first, first
	again.Ratio = 0.5
	across.Hosts, across.Crossed = 2, map[string][2]float64{"Sennit": {1100, 7}}
	picture := filepath.Join(t.TempDir(), "new", "chart.svg")
	out, err := execute("--from", save(t, first, across)+","+save(t, again), "--chart", picture)
	want := heading + `| TCP | 2 | stream 1 KiB | 0.123 | 12.3 | 12,346 | **0.50** | 0.25–4.00 |
| TCP, 2 hosts | 2 | stream 1 KiB | 0.123 | 12.3 | 12,346 | **3.00** | 0.25–4.00 |

Times are in microseconds. The ratio is Sennit's time over that of the faster of the peers.

| Bytes from the first host / to it, for one operation | Sennit | UCX | Open MPI |
|---|--:|--:|--:|
| TCP, 2 hosts, 2 ranks, stream 1 KiB | 1,100 / 7 | 0 / 0 | 0 / 0 |
`
	if err != nil || out != want {
		t.Errorf("got %v and:\n%s", err, out)
	}
	if svg, err := os.ReadFile(picture); err != nil || strings.Count(string(svg), "<circle") != 2 {
		t.Errorf("got %v and:\n%s", err, svg)
	}

	first.Usec = nil
	for _, path := range []string{save(t), save(t, first), save(t, result{})} {
		if _, err := load([]string{path}); err == nil {
			t.Error("an incomplete report was accepted")
		}
	}
}

func TestATimeOfNanosecondsHasThreeFigures(t *testing.T) {
	var out strings.Builder
	writeRow(&out, result{row: row{"put", 8}, Usec: map[string][]float64{"Sennit": {0.004567}, "UCX": {0.06123}, "Open MPI": {0.1}}})
	if want := "| put 8 B | 0.00457 | 0.0612 | 0.100 |"; !strings.Contains(out.String(), want) {
		t.Errorf("got %s, want %s", &out, want)
	}
}

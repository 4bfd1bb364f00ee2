package main

import (
	"io"
	"strings"
	"testing"
)

func TestRatioIsTheMedianOfEachRoundsAgainstItsBetterPeer(t *testing.T) {
	var results table
	for library, rounds := range map[string][]float64{sennitName: {1, 12, 6}, ucxName: {2, 4, 9}, mpiName: {5, 8, 3}} {
		for _, usec := range rounds {
			results.add(library, "shm", []figure{{"latency", 2, 8, usec}})
		}
	}
	if err := results.summarise(3); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := results.write(&out, 3, nil); err != nil {
		t.Fatal(err)
	}
	// The ratio of the medians would be 1.5.
	want := "shm 2 latency 8 B 6.000 4.000 5.000 2.00 0.50-3.00"
	if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
		t.Errorf("no row %q in:\n%s", want, &out)
	}
}

func TestDifferentWorkIsNotCompared(t *testing.T) {
	var results table
	results.add(sennitName, "shm", []figure{{"latency", 2, 16, 1}})
	results.add(ucxName, "shm", []figure{{"latency", 2, 8, 1}})
	results.add(mpiName, "shm", []figure{{"latency", 2, 8, 1}})
	if results.summarise(1) == nil {
		t.Error("16 bytes were compared with 8")
	}
}

func TestParseFigures(t *testing.T) {
	figures, err := parseFigures([]byte("UCX  WARN something\n\n" + `{"test":"latency","ranks":2,"bytes":8,"usec":0.250}` + "\n"))
	if err != nil || len(figures) != 1 || figures[0] != (figure{"latency", 2, 8, 0.25}) {
		t.Errorf("got %v, %v", figures, err)
	}
	for _, output := range []string{"", "only a warning\n", "{broken\n", `{"test":"latency","usec":0}`} {
		if _, err := parseFigures([]byte(output)); err == nil {
			t.Errorf("%q was accepted", output)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for _, args := range [][]string{{"--rounds", "0"}, {"--transport", "udp"}, {"--transport", ""}, {"--suite", "x"}, {"--ranks", "8"}, {"--ranks", "1", "--suite", "coll"}} {
		c := command()
		c.SetArgs(args)
		c.SetOut(io.Discard)
		if err := c.Execute(); err == nil || !strings.Contains(err.Error(), args[0]) {
			t.Errorf("%q gave %v", args, err)
		}
	}
}

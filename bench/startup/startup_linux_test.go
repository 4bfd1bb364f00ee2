package main

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
)

// The jobs run this binary.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && (os.Args[1] == barrierRank || os.Args[1] == idleRank) {
		main()
		return
	}
	os.Exit(m.Run())
}

func execute(args ...string) ([]byte, error) {
	var out bytes.Buffer
	c := command()
	c.SetArgs(args)
	c.SetOut(&out)
	err := c.Execute()
	return out.Bytes(), err
}

func TestItMeasuresSmallJobs(t *testing.T) {
	output, err := execute("--json", "--ranks", "3", "--rounds", "2", "--idle-ranks", "3", "--idle-time", "500ms")
	if err != nil {
		t.Fatal(err)
	}
	var r report
	if err := json.Unmarshal(output, &r); err != nil || len(r.Starts) != 1 || len(r.Idles) != 2 {
		t.Fatalf("got %s, %v", output, err)
	}
	if s := r.Starts[0]; s.Ranks != 3 || len(s.Rounds) != 2 || s.Median <= 0 || s.CPU <= 0 || s.Library != "Sennit" {
		t.Errorf("got %+v", s)
	}
	for at, transport := range []string{"shm", "tcp"} {
		if i := r.Idles[at]; i.Transport != transport || i.Ranks != 3 || i.Mean <= 0 || i.Private <= 0 || i.PSS < i.Private || (i.Untouched > 0) != (transport == "shm") {
			t.Errorf("got %+v", i)
		}
	}
}

func TestReportGivesTheRatios(t *testing.T) {
	r := report{}
	for _, s := range []start{{Library: "Sennit", Ranks: 4, Median: 1}, {Library: "Open MPI", Ranks: 4, Median: 8}, {Library: "MPICH", Ranks: 4, Median: 5}, {Library: "Sennit", Ranks: 16, Median: 4.5}} {
		s.Rounds = []float64{s.Median}
		r.Starts = append(r.Starts, s)
	}
	var out strings.Builder
	if err := r.write(&out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"0.20 of the time of MPICH", "16 ranks take 4.50 times as long as 4"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &out)
		}
	}
}

func TestUsageCountsOnlyRingsAsReserved(t *testing.T) {
	got := usageIn(`1000-3000 rw-p 00000000 00:00 0
Size: 8 kB
Rss: 4 kB
Pss: 4 kB
Pss_Dirty: 4 kB
Private_Dirty: 4 kB
7000-17000 rw-s 00000000 00:01 5 /memfd:sennit (deleted)
Size: 64 kB
Rss: 8 kB
Pss: 5 kB
Private_Clean: 2 kB
`)
	if want := (usage{privateBytes: 6 << 10, pssBytes: 9 << 10, untouchedBytes: 28 << 10}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFailedJobGivesNoFigure(t *testing.T) {
	if output, err := execute("--sennit", "false"); err == nil || len(output) > 0 {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for _, args := range [][]string{{"--ranks", "0"}, {"--idle-ranks", "1"}, {"--rounds", "-1"}, {"--idle-time", "-1s"}} {
		if _, err := execute(args...); err == nil || !strings.Contains(err.Error(), args[0]) {
			t.Errorf("%q gave %v", args, err)
		}
	}
}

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
	if s := r.Starts[0]; s.Ranks != 3 || len(s.Rounds) != 2 || s.Median <= 0 {
		t.Errorf("got %+v", s)
	}
	for at, transport := range []string{"shm", "tcp"} {
		if i := r.Idles[at]; i.Transport != transport || i.Ranks != 3 || i.Mean <= 0 {
			t.Errorf("got %+v", i)
		}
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

package main

import (
	"strings"
	"testing"

	"github.com/sennit-go/sennit/examples/internal/jobtest"
)

func TestMain(m *testing.M) { jobtest.Main(m, main) }

func TestEveryTaskGetsDone(t *testing.T) {
	for _, c := range []struct {
		kill, transports, tasks string
		deaths                  int
	}{{"", "", "a b c d e", 0}, {"", "", "a", 0}, {"2", "", "a b c d e", 1}, {"1,3", "tcp", "a b c d e", 2}, {"1,2", "", "a", 2}} {
		o := jobtest.Run(t, 4, c.transports, append([]string{"-kill", c.kill}, strings.Fields(c.tasks)...)...)
		want := strings.ReplaceAll(strings.ToUpper(c.tasks), " ", "\n") + "\n"
		// The launcher names each rank that fails, so a survivor's failure would add a line.
		if o.Stdout != want || strings.Count(o.Stderr, "\n") != c.deaths || (o.Status == 0) != (c.deaths == 0) {
			t.Errorf("%+v gave %+v", c, o)
		}
	}
}

func TestItFailsWithNoWorker(t *testing.T) {
	for ranks, want := range map[int]string{1: "needs workers", 3: "no other rank is left"} {
		if o := jobtest.Run(t, ranks, "", "-kill", "1,2", "a"); o.Status == 0 || o.Stdout != "" || !strings.Contains(o.Stderr, want) {
			t.Errorf("%d ranks gave %+v", ranks, o)
		}
	}
}

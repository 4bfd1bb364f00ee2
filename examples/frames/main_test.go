package main

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/examples/internal/jobtest"
)

func TestMain(m *testing.M) { jobtest.Main(m, main) }

func TestFramesAreCopiedOnlyWithoutSharedMemory(t *testing.T) {
	for _, c := range []struct {
		ranks      int
		transports string
	}{{2, ""}, {4, ""}, {3, "tcp"}} {
		o := jobtest.Run(t, c.ranks, c.transports, "-frames", "20", "-pixels", "200000")
		wantSteps, wantCopied := 20*(c.ranks-1), 0
		if c.transports == "tcp" || runtime.GOOS != "linux" {
			wantCopied = wantSteps
		}
		var ranks, speed, copied, steps int
		_, err := fmt.Sscanf(o.Stdout, "verified 20 frames after %d ranks: %d frames/s, and %d of %d hand-overs copied the frame\n", &ranks, &speed, &copied, &steps)
		if err != nil || o.Status != 0 || o.Stderr != "" || ranks != c.ranks || copied != wantCopied || steps != wantSteps {
			t.Errorf("%+v gave %+v", c, o)
		}
	}
}

func TestOneRankIsNoPipeline(t *testing.T) {
	if o := jobtest.Run(t, 1, ""); o.Status == 0 || !strings.Contains(o.Stderr, "needs two ranks") {
		t.Errorf("got %+v", o)
	}
}

func TestVerifyFindsDamage(t *testing.T) {
	image := make([]byte, 1000)
	draw(image, 7)
	brighten(image)
	if err := verify(image, 7, 1000, 1); err != nil {
		t.Error(err)
	}
	for name, err := range map[string]error{
		"another frame":    verify(image, 8, 1000, 1),
		"a skipped filter": verify(image, 7, 1000, 2),
		"a short frame":    verify(image[:999], 7, 1000, 1),
	} {
		if err == nil {
			t.Errorf("%s passed", name)
		}
	}
}

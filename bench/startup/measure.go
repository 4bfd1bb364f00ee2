package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sennit-go/sennit/internal/tools/measure"
)

const jobTime = 2 * time.Minute // beyond any time spent idle

type start struct {
	Ranks  int       `json:"ranks"`
	Median float64   `json:"median_seconds"`
	Rounds []float64 `json:"rounds_seconds"`
}

type idle struct {
	Transport string  `json:"transport"`
	Ranks     int     `json:"ranks"`
	Seconds   float64 `json:"seconds"`
	Mean      float64 `json:"core_share_mean"` // 1 is a whole core
	Most      float64 `json:"core_share_most"`
}

func (o *options) measure(ctx context.Context) (report, error) {
	r := report{Starts: []start{}, Idles: []idle{}}
	for _, ranks := range o.sizes {
		s := start{Ranks: ranks}
		for range o.rounds {
			began := time.Now()
			if _, err := o.launch(ctx, ranks, barrierRank); err != nil {
				return r, err
			}
			s.Rounds = append(s.Rounds, time.Since(began).Seconds())
		}
		if s.Rounds != nil {
			s.Median = measure.Median(s.Rounds)
			r.Starts = append(r.Starts, s)
		}
	}
	if o.idleTime == 0 {
		return r, nil
	}
	for _, transport := range []string{"shm", "tcp"} {
		output, err := o.launch(ctx, o.idleRanks, idleRank, transport, o.idleTime.String())
		if err != nil {
			return r, err
		}
		var shares []float64
		if err := json.Unmarshal(output, &shares); err != nil || len(shares) != o.idleRanks {
			return r, fmt.Errorf("%q is not a share for each rank", output)
		}
		r.Idles = append(r.Idles, idle{transport, o.idleRanks, o.idleTime.Seconds(), measure.Mean(shares), slices.Max(shares)})
	}
	return r, nil
}

// launch runs this program as a job with default settings, which must succeed and print nothing on standard error.
func (o *options) launch(ctx context.Context, ranks int, args ...string) ([]byte, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, jobTime+o.idleTime)
	defer cancel()
	var stderr bytes.Buffer
	run := exec.CommandContext(ctx, o.sennit, append([]string{"run", "-n", strconv.Itoa(ranks), self}, args...)...)
	run.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SENNIT_") })
	run.Stderr = &stderr
	output, err := run.Output()
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("a job of %d ranks: %w\n%s", ranks, err, &stderr)
	} else if stderr.Len() > 0 {
		return nil, fmt.Errorf("a job of %d ranks complained:\n%s", ranks, &stderr)
	}
	return output, nil
}

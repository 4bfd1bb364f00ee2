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

// A contender is a library's launcher, and the program of its ranks.
type contender struct {
	library           string
	launcher, program []string
}

// ours has this program as the ranks.
func (o *options) ours(args ...string) (contender, error) {
	self, err := os.Executable()
	return contender{"Sennit", []string{o.sennit, "run"}, append([]string{self}, args...)}, err
}

// measure starts the first contender at every size, and the others at the first. In each round every job
// has one turn, so that all see the machine in the same state.
func (o *options) measure(ctx context.Context, contenders []contender) (report, error) {
	r := report{Starts: []start{}, Idles: []idle{}}
	var turns []contender
	for i, ranks := range o.sizes {
		for j, c := range contenders {
			if o.rounds > 0 && (i == 0 || j == 0) {
				turns, r.Starts = append(turns, c), append(r.Starts, start{Library: c.library, Ranks: ranks})
			}
		}
	}
	cpu := make([][]float64, len(turns))
	for range o.rounds {
		for i, c := range turns {
			s, began := &r.Starts[i], time.Now()
			_, used, err := o.launch(ctx, c, s.Ranks)
			if err != nil {
				return r, err
			}
			s.Rounds, cpu[i] = append(s.Rounds, time.Since(began).Seconds()), append(cpu[i], used.Seconds())
			s.Median, s.CPU = measure.Median(s.Rounds), measure.Median(cpu[i])
		}
	}
	if o.idleTime == 0 {
		return r, nil
	}
	for _, transport := range []string{"shm", "tcp"} {
		i, err := o.measureIdle(ctx, transport)
		if err != nil {
			return r, err
		}
		r.Idles = append(r.Idles, i)
	}
	return r, nil
}

func (o *options) measureIdle(ctx context.Context, transport string) (idle, error) {
	i := idle{Transport: transport, Ranks: o.idleRanks, Seconds: o.idleTime.Seconds()}
	ours, err := o.ours(idleRank, transport, o.idleTime.String())
	if err != nil {
		return i, err
	}
	output, _, err := o.launch(ctx, ours, o.idleRanks)
	if err != nil {
		return i, err
	}
	var ranks []usage
	if err := json.Unmarshal(output, &ranks); err != nil || len(ranks) != o.idleRanks {
		return i, fmt.Errorf("%q is not what each rank has used", output)
	}
	for _, u := range ranks {
		i.Mean, i.Most = i.Mean+u[coreShare]/float64(len(ranks)), max(i.Most, u[coreShare])
		i.Private, i.PSS, i.Untouched = max(i.Private, u[privateBytes]), max(i.PSS, u[pssBytes]), max(i.Untouched, u[untouchedBytes])
	}
	return i, nil
}

// launch runs a job with default settings, which must succeed and print nothing on standard error.
func (o *options) launch(ctx context.Context, c contender, ranks int) (output []byte, cpu time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, jobTime+o.idleTime)
	defer cancel()
	var stderr bytes.Buffer
	run := exec.CommandContext(ctx, c.launcher[0], slices.Concat(c.launcher[1:], []string{"-n", strconv.Itoa(ranks)}, c.program)...)
	run.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SENNIT_") })
	run.Stderr = &stderr
	run.Cancel, run.WaitDelay = func() error { return run.Process.Signal(os.Interrupt) }, 10*time.Second // so that it ends its ranks
	if output, err = run.Output(); ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		return nil, 0, fmt.Errorf("a job of %d ranks with %s: %w\n%s", ranks, c.library, err, &stderr)
	} else if stderr.Len() > 0 {
		return nil, 0, fmt.Errorf("a job of %d ranks with %s complained:\n%s", ranks, c.library, &stderr)
	}
	return output, run.ProcessState.UserTime() + run.ProcessState.SystemTime(), nil
}

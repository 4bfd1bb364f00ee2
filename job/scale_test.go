package job

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	scaleRanks = flag.String("ranks", "", "the two sizes of job that TestScale compares, with 100 ranks a host, such as 1000,10000")
	killHost   = flag.Bool("kill-host", false, "have TestScale kill the ranks of one host, in place of random ones")
)

const (
	mostGrowth    = 2
	mostRankBytes = 5e6
	leaveRounds   = int(2200 * time.Millisecond / fleetLatency)
)

// TestScale runs a job's whole life at two sizes. docs/internals/simulation.md describes it.
func TestScale(t *testing.T) {
	// Both sizes are beyond those at which the wire-up and Split change their algorithms.
	small := scenario{ranks: 260, perHost: 26, wholeHost: *killHost, seed: *firstSeed}
	large := small
	large.ranks = 650
	brief := *scaleRanks == "" && (raceDetector || testing.Short())
	if brief { // and both of these are short of them
		small.ranks, small.perHost, large.ranks, large.perHost = 48, 4, 120, 4
	} else if *scaleRanks != "" {
		small.perHost, large.perHost = 100, 100
		if _, err := fmt.Sscanf(*scaleRanks, "%d,%d", &small.ranks, &large.ranks); err != nil || min(small.ranks, large.ranks) < 3*small.perHost {
			t.Fatalf("-ranks needs two numbers of at least %d, not %q", 3*small.perHost, *scaleRanks)
		}
	}
	from, to := small.run(t), large.run(t)
	if *scaleRanks != "" || testing.Verbose() {
		fmt.Print(scaleTable(from, to))
	}
	if brief {
		from, to = from.middle(), to.middle()
	}
	for _, excess := range excesses(from, to) {
		t.Error(excess)
	}
}

// middle leaves out what says little of a small job. That joins through one root, its last rank to leave tries
// all the others, and so few of a step's sockets are new that chance decides their ratio.
func (o outcome) middle() outcome {
	o.costs = slices.Clone(o.costs[1 : len(o.costs)-1])
	for i := range o.costs {
		o.costs[i].connections = 0
	}
	return o
}

var costNames = [...]string{"Rounds", "Messages", "New sockets", "Open sockets"}

func (c cost) counts() [len(costNames)]int {
	return [...]int{c.rounds, c.messages, c.connections, c.open}
}

// limits gives the most that the larger job may take in a step.
func limits(from, to outcome, step int) [len(costNames)]int {
	c := from.costs[step]
	most := cost{rounds: mostGrowth * c.rounds, messages: mostGrowth * c.messages, connections: mostGrowth * c.connections, open: mostGrowth * c.open}
	switch c.step {
	case "kill": // the same number of deaths lie further apart in the larger job, so these count with the shrink's
		most.rounds += mostGrowth*from.costs[step+1].rounds - to.costs[step+1].rounds
	case "leave": // the last to leave try the others in turn for up to 2 s, for one that stays and can keep the proof of their exits
		most.rounds, most.messages, most.connections = leaveRounds, max(most.messages, to.ranks), max(most.connections, to.ranks)
	}
	return most.counts()
}

func excesses(from, to outcome) (all []string) {
	for step, c := range to.costs {
		for i, most := range limits(from, to, step) {
			if after := c.counts()[i]; after > most {
				all = append(all, fmt.Sprintf("%s: %s grow from %d to %d", c.step, costNames[i], from.costs[step].counts()[i], after))
			}
		}
	}
	if to.mostBytes > mostRankBytes {
		all = append(all, fmt.Sprintf("a rank handles %d bytes", to.mostBytes))
	}
	return all
}

func scaleTable(from, to outcome) string {
	var b strings.Builder
	row := func(cells ...string) { fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | ")) }
	kilobytes := func(before, after int) string {
		return fmt.Sprintf("%.1f → %.1f", float64(before)/1e3, float64(after)/1e3)
	}
	fmt.Fprintf(&b, "Simulated: the busiest rank of %d → that of %d, with %d a host\n\n", from.ranks, to.ranks, to.perHost)
	row("Step", strings.Join(costNames[:], " | "), "kB")
	fmt.Fprintf(&b, "|---|%s\n", strings.Repeat("--:|", len(costNames)+1))
	for step, c := range to.costs {
		cells := []string{c.step}
		for i, after := range c.counts() {
			cells = append(cells, strconv.Itoa(from.costs[step].counts()[i])+" → "+strconv.Itoa(after))
		}
		row(append(cells, kilobytes(from.costs[step].bytes, c.bytes))...)
	}
	row("all steps", "", "", "", "", kilobytes(from.mostBytes, to.mostBytes))
	return b.String()
}

func TestScaleFindsAStar(t *testing.T) {
	gather := func(ranks int) (o outcome) {
		inFleet(t, 0, ranks, 1, func(f *fleet) {
			f.step("join", scenario{ranks: ranks}.join)
			f.costs = nil
			f.step("star", func(ctx context.Context, w *worker) error {
				return GatherV(ctx, w.group, 0, []byte{1}, make([]byte, ranks), slices.Repeat([]int{1}, ranks))
			})
			o.costs = f.costs
		})
		return o
	}
	if err := says(errors.New(strings.Join(excesses(gather(20), gather(50)), "; ")), "Messages grow from 19 to 49", "New sockets grow"); err != nil {
		t.Error(err)
	}
}

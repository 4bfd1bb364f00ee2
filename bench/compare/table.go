package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/sennit-go/sennit/internal/tools/measure"
)

type work struct {
	Transport string `json:"transport"`
	Test      string `json:"test"`
	Ranks     int    `json:"ranks"`
	Bytes     int    `json:"bytes"`
}

type row struct {
	work
	Rounds  map[string][]float64 `json:"rounds_usec"` // by library
	Medians map[string]float64   `json:"median_usec"`
	// Each round's ratio is of times taken within seconds of each other, so the machine's drift
	// cancels. The better peer is the one that was faster in that round.
	Ratio      float64 `json:"ratio"`
	LeastRatio float64 `json:"ratio_least"`
	MostRatio  float64 `json:"ratio_most"`
}

type table []*row

func (t *table) add(library, transport string, figures []figure) {
	for _, f := range figures {
		w := work{transport, f.Test, f.Ranks, f.Bytes}
		at := slices.IndexFunc(*t, func(r *row) bool { return r.work == w })
		if at < 0 {
			at, *t = len(*t), append(*t, &row{work: w, Rounds: map[string][]float64{}})
		}
		rounds := (*t)[at].Rounds
		rounds[library] = append(rounds[library], f.Usec)
	}
}

// summarise fails unless every library did every row's work in every round.
func (t table) summarise(rounds int) error {
	for _, r := range t {
		r.Medians = map[string]float64{}
		for _, library := range libraries {
			if n := len(r.Rounds[library]); n != rounds {
				return fmt.Errorf("%s gave %d figures in %d rounds for %+v", library, n, rounds, r.work)
			}
			r.Medians[library] = measure.Median(r.Rounds[library])
		}
		ratios := make([]float64, rounds)
		for i := range ratios {
			ratios[i] = r.Rounds[sennitName][i] / min(r.Rounds[ucxName][i], r.Rounds[mpiName][i])
		}
		r.Ratio, r.LeastRatio, r.MostRatio = measure.Median(ratios), slices.Min(ratios), slices.Max(ratios)
	}
	return nil
}

func (t table) write(out io.Writer, rounds int, versions map[string]string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "transport\tranks\ttest\tsize\tSennit\tUCX\tOpen MPI\tratio\trange\t")
	for _, r := range t {
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%.3f\t%.3f\t%.3f\t%.2f\t%.2f-%.2f\t\n", r.Transport, r.Ranks, r.Test, measure.Size(r.Bytes),
			r.Medians[sennitName], r.Medians[ucxName], r.Medians[mpiName], r.Ratio, r.LeastRatio, r.MostRatio)
	}
	fmt.Fprintf(w, "\nMicroseconds a message or a collective; medians of rounds: %d. UCX %s, Open MPI %s.\n", rounds, versions[ucxName], versions[mpiName])
	fmt.Fprintln(w, "The ratio is Sennit's time over the better peer's in the same round: below 1, Sennit is faster.")
	return w.Flush()
}

package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

type report struct {
	Starts []start `json:"startup"` // Sennit's first
	Idles  []idle  `json:"idle"`
}

type start struct {
	Library string    `json:"library"`
	Ranks   int       `json:"ranks"`
	Median  float64   `json:"median_seconds"`
	CPU     float64   `json:"median_cpu_seconds"` // of the launcher and all that it has waited for
	Rounds  []float64 `json:"rounds_seconds"`
}

// An idle has the memory of the rank that takes the most.
type idle struct {
	Transport string  `json:"transport"`
	Ranks     int     `json:"ranks"`
	Seconds   float64 `json:"seconds"`
	Mean      float64 `json:"core_share_mean"` // 1 is a whole core
	Most      float64 `json:"core_share_most"`
	Private   float64 `json:"private_bytes"`
	PSS       float64 `json:"pss_bytes"`
	Untouched float64 `json:"untouched_ring_bytes"`
}

func (r report) write(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	if len(r.Starts) > 0 {
		fmt.Fprintln(w, "Seconds to start a job that joins, runs a barrier and leaves:")
		fmt.Fprintln(w, "library\tranks\tmedian\tleast\tmost\tCPU\trounds\t")
		for _, s := range r.Starts {
			fmt.Fprintf(w, "%s\t%d\t%.3f\t%.3f\t%.3f\t%.3f\t%d\t\n", s.Library, s.Ranks, s.Median, slices.Min(s.Rounds), slices.Max(s.Rounds), s.CPU, len(s.Rounds))
		}
		writeRatios(w, r.Starts[0], r.Starts[1:])
	}
	if len(r.Idles) > 0 {
		fmt.Fprintln(w, "Share of a core, and the most MiB, for each rank of a fully connected job that waits in Recv:")
		fmt.Fprintln(w, "ranks\ttransport\tmean\tbusiest\tprivate\tPSS\tuntouched rings\tseconds\t")
	}
	for _, i := range r.Idles {
		const mib = 1 << 20
		fmt.Fprintf(w, "%d\t%s\t%.3f%%\t%.3f%%\t%.1f\t%.1f\t%.1f\t%g\t\n", i.Ranks, i.Transport, 100*i.Mean, 100*i.Most, i.Private/mib, i.PSS/mib, i.Untouched/mib, i.Seconds)
	}
	return w.Flush()
}

func writeRatios(w io.Writer, first start, rest []start) {
	var peers []start
	for _, s := range rest {
		if s.Library == first.Library {
			fmt.Fprintf(w, "%d ranks take %.2f times as long as %d.\n", s.Ranks, s.Median/first.Median, first.Ranks)
		} else {
			peers = append(peers, s)
		}
	}
	if peers != nil {
		fastest := slices.MinFunc(peers, func(a, b start) int { return cmp.Compare(a.Median, b.Median) })
		fmt.Fprintf(w, "%d ranks take %.2f of the time of %s, the faster peer.\n", first.Ranks, first.Median/fastest.Median, fastest.Library)
	}
}

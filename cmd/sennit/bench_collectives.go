package main

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"

	"github.com/sennit-go/sennit/internal/tools/measure"
)

type collectiveRow struct {
	Transport  string  `json:"transport"`
	Ranks      int     `json:"ranks"`
	Collective string  `json:"collective"`
	Bytes      int     `json:"bytes"`
	MedianUS   float64 `json:"median_us"`
}

func (b *bench) collectives(ctx context.Context, status *benchStatus) (rows []collectiveRow, err error) {
	for _, status.transport = range b.transports {
		config := measure.Loopback(status.transport, b.progress)
		results, err := measure.Job(ctx, config, b.ranks, []string{"bench", "--as-rank"}, b.groupPlan, status.starting)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", status.transport, err)
		}
		for _, r := range results {
			rows = append(rows, collectiveRow{status.transport, b.ranks, string(r.Test), r.Bytes, r.Median * 1e6})
		}
	}
	return rows, nil
}

func (r benchReport) writeCollectives(out io.Writer) error {
	rows := [][]string{{"transport", "ranks", "collective", "size", "time"}}
	for _, row := range r.Collectives {
		rows = append(rows, []string{row.Transport, strconv.Itoa(row.Ranks), row.Collective, measure.Size(row.Bytes), microseconds(row.MedianUS)})
	}
	if err := writeTable(out, tabwriter.AlignRight, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "\nThe size of alltoall is for each pair of ranks. Progress: %s. Results checked.\n", r.Progress)
	return err
}

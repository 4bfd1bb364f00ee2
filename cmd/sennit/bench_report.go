package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"

	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

type benchReport struct {
	Progress    string          `json:"progress"`
	Results     []benchRow      `json:"results,omitempty"`
	Collectives []collectiveRow `json:"collectives,omitempty"`
}

type listenReport struct {
	Addr     string `json:"addr"`
	HostPort string `json:"host_port"`
}

type benchRow struct {
	Transport         string  `json:"transport"`
	Bytes             int     `json:"bytes"`
	MeanUS            float64 `json:"latency_mean_us"`
	P50US             float64 `json:"latency_p50_us"`
	P99US             float64 `json:"latency_p99_us"`
	Samples           int     `json:"latency_samples"`
	MessagesPerSecond float64 `json:"messages_per_second"`
	BytesPerSecond    float64 `json:"bytes_per_second"`
}

type collectiveRow struct {
	Transport  string  `json:"transport"`
	Ranks      int     `json:"ranks"`
	Collective string  `json:"collective"`
	Bytes      int     `json:"bytes"`
	MedianUS   float64 `json:"median_us"`
}

// benchRows joins each size's two results.
func benchRows(transport string, results []measure.Result) (rows []benchRow) {
	for pair := range slices.Chunk(results, 2) {
		latency, stream := pair[0], pair[1]
		rows = append(rows, benchRow{
			Transport: transport, Bytes: latency.Bytes,
			MeanUS: latency.Mean * 1e6, P50US: latency.P50 * 1e6, P99US: latency.P99 * 1e6, Samples: latency.Samples,
			MessagesPerSecond: 1 / stream.Median, BytesPerSecond: float64(stream.Bytes) / stream.Median,
		})
	}
	return rows
}

func (r benchReport) write(out io.Writer) error {
	if r.Results != nil {
		if err := r.writeMessages(out); err != nil || r.Collectives == nil {
			return err
		}
		fmt.Fprintln(out)
	}
	return r.writeCollectives(out)
}

func (r benchReport) writeMessages(out io.Writer) error {
	rows := [][]string{{"transport", "size", "latency", "p50", "p99", "messages", "bandwidth"}}
	for _, row := range r.Results {
		rows = append(rows, []string{
			row.Transport, measure.Size(row.Bytes), microseconds(row.MeanUS), microseconds(row.P50US), microseconds(row.P99US),
			scaled(row.MessagesPerSecond, "/s", "k/s", "M/s"), scaled(row.BytesPerSecond, "B/s", "kB/s", "MB/s", "GB/s"),
		})
	}
	return writeFigures(out, rows, "Latency is the mean of half a round trip. Progress: "+r.Progress+". Payloads checked.")
}

func (r benchReport) writeCollectives(out io.Writer) error {
	rows := [][]string{{"transport", "ranks", "collective", "size", "time"}}
	for _, row := range r.Collectives {
		rows = append(rows, []string{row.Transport, strconv.Itoa(row.Ranks), row.Collective, measure.Size(row.Bytes), microseconds(row.MedianUS)})
	}
	return writeFigures(out, rows, "The size of alltoall is for each pair of ranks. Progress: "+r.Progress+". Results checked.")
}

func writeFigures(out io.Writer, rows [][]string, note string) error {
	if err := cli.WriteTable(out, tabwriter.AlignRight, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "\n%s\n", note)
	return err
}

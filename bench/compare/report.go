package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/sennit-go/sennit/bench/chart"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

// A report is what --json prints and --from reads.
type report struct {
	Peers   string   `json:"peers"`
	Results []result `json:"rows"`
}

// load merges saved reports. A row replaces an earlier measurement of the same.
func load(paths []string) (all report, err error) {
	for _, path := range paths {
		var one report
		text, err := os.ReadFile(path)
		if err != nil {
			return all, err
		} else if err := json.Unmarshal(text, &one); err != nil {
			return all, fmt.Errorf("%s: %w", path, err)
		} else if len(one.Results) == 0 || slices.ContainsFunc(one.Results, result.incomplete) {
			return all, fmt.Errorf("%s does not have rows as --json prints them", path)
		}
		all.Peers = one.Peers
		for _, r := range one.Results {
			if at := slices.IndexFunc(all.Results, func(old result) bool { return old.setting == r.setting && old.row == r.row }); at >= 0 {
				all.Results[at] = r
			} else {
				all.Results = append(all.Results, r)
			}
		}
	}
	return all, nil
}

func (r result) incomplete() bool {
	return !r.is(works...) || r.Bytes < 0 || r.Low <= 0 || r.Ratio < r.Low || r.High < r.Ratio ||
		slices.ContainsFunc(libraries, func(library string) bool { return len(r.Usec[library]) == 0 })
}

const heading = "| Over | Ranks | Work | Sennit | UCX | Open MPI | Ratio | 95% interval |\n|---|--:|---|--:|--:|--:|--:|--:|\n"

var english = message.NewPrinter(language.English)

// writeRow prints a line of the Markdown table, with three figures or more in each time.
func writeRow(out io.Writer, r result) {
	fmt.Fprintf(out, "| %s | %d | %v |", r.over(), r.Ranks, r.row)
	for _, library := range libraries {
		usec := measure.Median(r.Usec[library])
		decimals := min(max(2-math.Floor(math.Log10(usec)), 0), 5)
		fmt.Fprint(out, english.Sprintf(fmt.Sprintf(" %%.%.0ff |", decimals), usec))
	}
	fmt.Fprintf(out, " **%.2f** | %.2f–%.2f |\n", r.Ratio, r.Low, r.High)
}

// writeEnd prints what follows the table's rows.
func (p report) writeEnd(out io.Writer) {
	fmt.Fprintf(out, "\nTimes are in microseconds. The ratio is Sennit's time over that of the faster of %s.\n", p.Peers)
	heading := "\n| Bytes from the first host / to it, for one operation | Sennit | UCX | Open MPI |\n|---|--:|--:|--:|\n"
	for _, r := range p.Results {
		if r.Hosts > 1 {
			fmt.Fprintf(out, "%s| %v, %v |", heading, r.setting, r.row)
			for _, library := range libraries {
				fmt.Fprint(out, english.Sprintf(" %.0f / %.0f |", r.Crossed[library][0], r.Crossed[library][1]))
			}
			fmt.Fprintln(out)
			heading = ""
		}
	}
}

func (p report) draw(path string) error {
	var points []chart.Point
	for _, r := range p.Results {
		points = append(points, chart.Point{Panel: r.Work, Line: r.setting.String(), Bytes: r.Bytes, Ratio: r.Ratio, Low: r.Low, High: r.High})
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, chart.Draw("Sennit's time over that of the faster of "+p.Peers, points), 0o666)
}

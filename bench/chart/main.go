// Command chart draws the ratios in the files that "bench/compare --json" wrote, as SVG on standard
// output.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"os"

	"github.com/sennit-go/sennit/internal/tools/measure"
)

type row struct {
	Transport, Test string
	Ranks, Bytes    int
	Ratio           float64
	Least           float64 `json:"ratio_least"`
	Most            float64 `json:"ratio_most"`
}

// A section is the rows of one suite that share a transport and a number of ranks.
type section struct {
	title string
	rows  []row
}

func main() {
	sections, err := read(os.Args[1:])
	if err == nil {
		out := bufio.NewWriter(os.Stdout)
		draw(out, sections)
		err = out.Flush()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chart:", err)
		os.Exit(1)
	}
}

func read(paths []string) (sections []section, err error) {
	for _, path := range paths {
		var report struct {
			Suite string
			Rows  []row
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		} else if err := json.Unmarshal(text, &report); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, r := range report.Rows {
			transport := map[string]string{"shm": "shared memory", "tcp": "TCP"}[r.Transport]
			title := "Messages over " + transport
			if report.Suite == "coll" {
				title = fmt.Sprintf("Collectives of %d ranks over %s", r.Ranks, transport)
			}
			if len(sections) == 0 || sections[len(sections)-1].title != title {
				sections = append(sections, section{title: title})
			}
			last := &sections[len(sections)-1]
			last.rows = append(last.rows, r)
		}
	}
	if sections == nil {
		return nil, errors.New("no ratios: name the files that bench/compare --json wrote")
	}
	return sections, nil
}

// In pixels.
const (
	width, rowHeight = 700, 20
	top, axis        = 58, 170
	peerLength       = 300 // of a bar with the ratio 1
	longest          = 1.55
)

func position(ratio float64) float64 { return axis + peerLength*min(ratio, longest) }

func draw(out io.Writer, sections []section) {
	height := top + 8
	for _, s := range sections {
		height += (len(s.rows) + 1) * rowHeight
	}
	text := func(x float64, y int, attributes, words string) {
		fmt.Fprintf(out, "<text x=\"%.0f\" y=\"%d\" %s>%s</text>\n", x, y, attributes, html.EscapeString(words))
	}
	fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">`+"\n", width, height)
	fmt.Fprintln(out, `<rect width="100%" height="100%" fill="#fff"/>`)
	text(10, 20, `font-size="15" font-weight="bold"`, "Sennit's time over the faster of UCX and Open MPI")
	text(10, 38, `fill="#555"`, "Shorter is faster; orange is slower than the peer. Bars are medians, and lines ranges, cut off at 1.55.")
	y := top
	for _, s := range sections {
		text(10, y+15, `font-weight="bold"`, s.title)
		y += rowHeight
		for _, r := range s.rows {
			label, colour := r.Test, "#7fb2dd"
			if r.Test == string(measure.Stream) { // a bar shows time, where more bandwidth would be better
				label = "stream"
			}
			if r.Bytes > 0 {
				label += " " + measure.Size(r.Bytes)
			}
			if r.Ratio > 1 {
				colour = "#f0a560"
			}
			text(axis-8, y+13, `text-anchor="end"`, label)
			fmt.Fprintf(out, `<rect x="%d" y="%d" width="%.0f" height="14" fill="%s"/>`+"\n", axis, y+2, position(r.Ratio)-axis, colour)
			fmt.Fprintf(out, `<path d="M%.0f %dH%.0f" stroke="#222"/>`+"\n", position(r.Least), y+9, position(r.Most))
			text(width-12, y+13, `text-anchor="end"`, fmt.Sprintf("%.2f", r.Ratio))
			y += rowHeight
		}
	}
	fmt.Fprintf(out, `<path d="M%.0f %dV%d" stroke="#555" stroke-dasharray="4 3"/>`+"\n", position(1), top+4, y)
	text(position(1), top, `text-anchor="middle" fill="#555"`, "the faster peer")
	fmt.Fprintln(out, "</svg>")
}

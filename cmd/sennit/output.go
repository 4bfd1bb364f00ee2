package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/sennit-go/sennit/internal/base/safe"
)

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// writeTable lines up the columns. flags are those of tabwriter.
func writeTable(w io.Writer, flags uint, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', flags)
	for _, row := range rows {
		for i, cell := range row {
			fmt.Fprint(table, safe.Printable(cell))
			if i < len(row)-1 || flags&tabwriter.AlignRight != 0 {
				fmt.Fprint(table, "\t")
			}
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

// scaled gives three significant digits, in the largest unit that fits. Each is 1,000 of the last.
func scaled(value float64, units ...string) string {
	for ; value >= 999.5 && len(units) > 1; units = units[1:] {
		value /= 1000
	}
	decimals := 0
	if value < 9.995 {
		decimals = 2
	} else if value < 99.95 {
		decimals = 1
	}
	return fmt.Sprintf("%.*f %s", decimals, value, units[0])
}

func microseconds(us float64) string { return scaled(us, "µs", "ms", "s") }

// showStatus rewrites one line on standard error, if that is a terminal. Empty text clears it.
func showStatus(text string) {
	fd := int(os.Stderr.Fd())
	if !term.IsTerminal(fd) || os.Getenv("TERM") == "dumb" {
		return
	}
	if width, _, err := term.GetSize(fd); err == nil && width > 0 && len(text) >= width {
		text = text[:width-1] // a line that wraps cannot be rewritten
	}
	fmt.Fprint(os.Stderr, "\r\x1b[K", text)
}

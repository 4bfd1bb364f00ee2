package main

import (
	"fmt"
	"os"

	"golang.org/x/term"
)

// scaled gives three significant digits, in the largest unit that fits. Each unit is 1,000 times the one before.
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

// showProgress rewrites one line on standard error, if that is a terminal. Empty text clears it.
func showProgress(text string) {
	fd := int(os.Stderr.Fd())
	if !term.IsTerminal(fd) || os.Getenv("TERM") == "dumb" {
		return
	}
	if width, _, err := term.GetSize(fd); err == nil && width > 0 && len(text) >= width {
		text = text[:width-1] // a line that wraps cannot be rewritten
	}
	fmt.Fprint(os.Stderr, "\r\x1b[K", text)
}

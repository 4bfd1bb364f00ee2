package main

import (
	"strconv"
	"strings"
)

// A usage is what an idle rank takes.
type usage [4]float64

const (
	coreShare      = iota
	privateBytes   // that no other process maps
	pssBytes       // with its share of the pages that others map too
	untouchedBytes // its half of the rings' pages that are reserved, and so in neither of those
)

// usageIn reads the memory from the text of /proc/PID/smaps.
func usageIn(smaps string) (u usage) {
	inRings := false
	for line := range strings.Lines(smaps) {
		fields := strings.Fields(line)
		if len(fields) < 2 || !strings.HasSuffix(fields[0], ":") {
			inRings = strings.Contains(line, "/memfd:sennit ")
			continue
		}
		kibibytes, _ := strconv.ParseFloat(fields[1], 64) // the lines that count have a number
		switch name, bytes := fields[0], kibibytes*1024; {
		case name == "Private_Clean:" || name == "Private_Dirty:":
			u[privateBytes] += bytes
		case name == "Pss:":
			u[pssBytes] += bytes
		case name == "Size:" && inRings:
			u[untouchedBytes] += bytes / 2
		case name == "Rss:" && inRings:
			u[untouchedBytes] -= bytes / 2
		}
	}
	return u
}

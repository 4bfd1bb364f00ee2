// Package ranklist writes lists of ranks for people to read.
package ranklist

import (
	"fmt"
	"strings"
)

// A Style says how a list is written. An item is one rank, or a range of them.
type Style struct {
	Separator     string // between items
	ShortestRange int    // how many ranks must be consecutive to be written as a range
	MostItems     int    // after which the remaining ranks are only counted; 0 for no limit
}

// Text writes sorted ranks as "rank 2" or "ranks 0, 2-5".
func (s Style) Text(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	var items []string
	for len(ranks) > 0 && (s.MostItems == 0 || len(items) < s.MostItems) {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		if n >= s.ShortestRange {
			items, ranks = append(items, fmt.Sprint(ranks[0], "-", ranks[n-1])), ranks[n:]
		} else {
			items, ranks = append(items, fmt.Sprint(ranks[0])), ranks[1:]
		}
	}
	text := "ranks " + strings.Join(items, s.Separator)
	if len(ranks) > 0 {
		text += fmt.Sprintf(" and %d more", len(ranks))
	}
	return text
}

// Package hostlist reads Slurm's lists of hosts, such as "cn[008-011,020],r[1-2]n[01-04]-ib".
//
// The width of a range's low bound sets the zero padding. Of several brackets in one name, the
// rightmost varies fastest. The text outside brackets is not checked to be a host name.
package hostlist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	mostDigits    = 18 // so that a range's length fits an int64
	mostNameBytes = 1024
)

// A span is a range of numbers, with both ends included.
type span struct {
	low, high int64
	width     int
}

func (s span) format(n int64) string { return fmt.Sprintf("%0*d", s.width, n) }

// A part is plain text, and the bracket that follows it if there is one.
type part struct {
	text  string
	spans []span
}

// A pattern is one entry of a list.
type pattern []part

// First gives the list's first host. The whole list is checked, but not expanded.
func First(list string) (string, error) {
	patterns, err := parse(list)
	if err != nil {
		return "", err
	}
	var name strings.Builder
	for _, p := range patterns[0] {
		name.WriteString(p.text)
		if p.spans != nil {
			name.WriteString(p.spans[0].format(p.spans[0].low))
		}
	}
	return name.String(), nil
}

// Expand gives every host in the list, in order. A list of more than limit is refused before any
// name is made.
func Expand(list string, limit int) ([]string, error) {
	patterns, err := parse(list)
	if err != nil {
		return nil, err
	}
	room := int64(limit)
	for _, p := range patterns {
		count, fits := p.count(room)
		if !fits {
			return nil, fmt.Errorf("%.80q stands for more than %d hosts", list, limit)
		}
		room -= count
	}
	var names []string
	for _, p := range patterns {
		names = p.appendNames(names, "")
	}
	return names, nil
}

func (p pattern) count(most int64) (count int64, fits bool) {
	count = 1
	for _, each := range p {
		var choices int64
		for _, s := range each.spans {
			if s.high-s.low >= most/count-choices {
				return 0, false
			}
			choices += s.high - s.low + 1
		}
		count *= max(choices, 1)
	}
	return count, count <= most
}

func (p pattern) appendNames(names []string, prefix string) []string {
	if len(p) == 0 {
		return append(names, prefix)
	}
	prefix += p[0].text
	if p[0].spans == nil {
		return p[1:].appendNames(names, prefix)
	}
	for _, s := range p[0].spans {
		for n := s.low; n <= s.high; n++ {
			names = p[1:].appendNames(names, prefix+s.format(n))
		}
	}
	return names
}

// parse gives at least one pattern.
func parse(list string) ([]pattern, error) {
	var patterns []pattern
	for rest := list; ; rest = rest[1:] { // past the comma
		p, after, err := parsePattern(rest)
		if err != nil {
			return nil, fmt.Errorf("%.80q is not a list of hosts: %w", list, err)
		}
		patterns = append(patterns, p)
		if rest = after; rest == "" {
			return patterns, nil
		}
	}
}

// parsePattern reads up to the first comma outside brackets.
func parsePattern(text string) (p pattern, rest string, err error) {
	longest := 0
	for text != "" && text[0] != ',' {
		end := strings.IndexAny(text, "[],")
		if end < 0 {
			end = len(text)
		}
		next := part{text: text[:end]}
		if text = text[end:]; strings.HasPrefix(text, "]") {
			return nil, "", errors.New("a ] has no [")
		}
		widest := 0
		if strings.HasPrefix(text, "[") {
			inside, after, closed := strings.Cut(text[1:], "]")
			if !closed {
				return nil, "", errors.New("a [ has no ]")
			}
			for entry := range strings.SplitSeq(inside, ",") {
				s, err := parseSpan(entry)
				if err != nil {
					return nil, "", err
				}
				next.spans, widest = append(next.spans, s), max(widest, len(s.format(s.high)))
			}
			text = after
		}
		if longest += end + widest; longest > mostNameBytes {
			return nil, "", fmt.Errorf("a name is longer than %d bytes", mostNameBytes)
		}
		p = append(p, next)
	}
	if p == nil {
		return nil, "", errors.New("a name is empty")
	}
	return p, text, nil
}

func parseSpan(text string) (span, error) {
	lowText, highText, isRange := strings.Cut(text, "-")
	if !isRange {
		highText = lowText
	}
	low, lowErr := strconv.ParseUint(lowText, 10, 63)
	high, highErr := strconv.ParseUint(highText, 10, 63)
	switch {
	case lowErr != nil || highErr != nil || max(len(lowText), len(highText)) > mostDigits:
		return span{}, fmt.Errorf("%.40q is neither a number nor a range, of up to %d digits", text, mostDigits)
	case low > high:
		return span{}, fmt.Errorf("the range %s runs backwards", text)
	}
	return span{int64(low), int64(high), len(lowText)}, nil
}

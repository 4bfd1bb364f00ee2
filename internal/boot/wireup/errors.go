package wireup

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/sennit-go/sennit/internal/base/safe"
)

// A MissingError says that the meeting ended before every rank had come. It matches its cause.
type MissingError struct {
	Ranks []int // that did not enrol, in order
	Size  int
	Cause error
	// TurnedAway, unless it is empty, says whom the root would not have, and why.
	TurnedAway string
}

func (e *MissingError) Error() string {
	noun := "ranks"
	if len(e.Ranks) == 1 {
		noun = "rank"
	}
	what := "never came"
	if e.TurnedAway != "" {
		what = "did not join, and the root turned away " + safe.Clip(e.TurnedAway, mostTextBytes)
	}
	return fmt.Sprintf("%v; %s %s of %d %s", e.Cause, noun, ranges(e.Ranks), e.Size, what)
}

func (e *MissingError) Unwrap() error { return e.Cause }

// ranges writes sorted numbers as "1, 4-7".
func ranges(numbers []int) string {
	const mostRanges = 64
	var list []string
	for len(numbers) > 0 {
		if len(list) == mostRanges {
			return fmt.Sprintf("%s and %d more", strings.Join(list, ", "), len(numbers))
		}
		run := 1
		for run < len(numbers) && numbers[run] == numbers[0]+run {
			run++
		}
		text := strconv.Itoa(numbers[0])
		if run > 1 {
			text += "-" + strconv.Itoa(numbers[run-1])
		}
		list, numbers = append(list, text), numbers[run:]
	}
	return strings.Join(list, ", ")
}

// A toldError is a cause that another process gave.
type toldError struct {
	text     string
	timedOut bool
}

func (e *toldError) Error() string        { return safe.Clip(e.text, mostTextBytes) }
func (e *toldError) Is(target error) bool { return e.timedOut && target == context.DeadlineExceeded }

package node

import "github.com/sennit-go/sennit/internal/progress"

// Allowance is for code that glances by itself. It says how often that may look at a word in each wait,
// or else how often it may yield in each, and in all until it calls [Spinner.Spin] again.
func (s *Spinner) Allowance() (looks, yields, yieldsInAll int) {
	switch s.spin {
	case progress.TightSpin:
		return tightLooks, 0, 0
	case progress.LongSpin: // to come back from Go with cold caches would make this rank the late one
		return 32 * tightLooks, 0, 0
	case progress.YieldSpin:
		return 0, quickYields, mostYields
	}
	return 0, 0, 0
}

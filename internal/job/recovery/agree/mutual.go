package agree

import (
	"cmp"
	"maps"
	"slices"
)

// dropMutualLosses takes members out of an outcome until no two of them have lost each other, those in
// the most such pairs first, and then the highest. Others can reach both, so neither has failed,
// yet a group with both could never finish a collective.
//
// A loss that only one side has seen does not count: the other may have failed since it was heard.
func dropMutualLosses(o *Outcome, losses [][2]int) {
	lost, partners := map[[2]int]bool{}, map[int][]int{}
	for _, pair := range losses {
		a, b := pair[0], pair[1]
		if lost[[2]int{b, a}] && !lost[pair] && o.Has(a) && o.Has(b) {
			partners[a], partners[b] = append(partners[a], b), append(partners[b], a)
		}
		lost[pair] = true
	}
	for len(partners) > 0 {
		worst := slices.MaxFunc(slices.Collect(maps.Keys(partners)), func(a, b int) int {
			return cmp.Or(len(partners[a])-len(partners[b]), a-b)
		})
		o.Failed.Add(worst)
		for _, rank := range partners[worst] {
			if partners[rank] = slices.DeleteFunc(partners[rank], func(partner int) bool { return partner == worst }); len(partners[rank]) == 0 {
				delete(partners, rank)
			}
		}
		delete(partners, worst)
	}
}

package agree

import "slices"

// dropMutualLosses takes members out of an outcome until no two of them have lost each other, those in
// the most such pairs first, and then the highest. Both can reach the leader, so neither has failed,
// yet a group with both could never finish a collective.
//
// A loss that only one side has seen does not count: the other may have failed since it was heard.
func (m *Member) dropMutualLosses(o *Outcome) {
	partners := make([][]int, len(m.others))
	for rank, each := range m.others {
		if !o.Has(rank) {
			continue
		}
		for _, lost := range each.state.Lost {
			if lost >= 0 && lost < rank && o.Has(lost) && slices.Contains(m.others[lost].state.Lost, rank) {
				partners[rank], partners[lost] = append(partners[rank], lost), append(partners[lost], rank)
			}
		}
	}
	for {
		worst := 0
		for rank := range partners {
			if len(partners[rank]) >= len(partners[worst]) {
				worst = rank
			}
		}
		if len(partners[worst]) == 0 {
			return
		}
		o.Present[worst/8] &^= 1 << (worst % 8)
		for _, rank := range partners[worst] {
			partners[rank] = slices.DeleteFunc(partners[rank], func(partner int) bool { return partner == worst })
		}
		partners[worst] = nil
	}
}

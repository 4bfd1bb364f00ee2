package launch

import "testing"

func TestBlameIsTracedToTheFirstFailure(t *testing.T) {
	bystander := func(blamed ...int) *ending { return &ending{status: 1, blamed: blamed, affected: true} }
	culprit := func(blamed ...int) *ending { return &ending{status: 2, blamed: blamed} }
	finished := func(blamed ...int) *ending { return &ending{blamed: blamed} }
	// Each is traced from rank 0. A rank with no ending still runs.
	for name, c := range map[string]struct {
		ends           []*ending
		first, running int
	}{
		"alone":                           {[]*ending{culprit()}, 0, noRank},
		"a chain":                         {[]*ending{bystander(1), bystander(2), culprit()}, 2, noRank},
		"through a rank that exited well": {[]*ending{bystander(1), finished(2), culprit()}, 2, noRank},
		"after ranks that finished":       {[]*ending{bystander(1, 2), finished(2), finished()}, 0, noRank},
		"two ways to a rank that runs":    {[]*ending{bystander(2, 1), bystander(2), nil}, 1, 2},
		"a circle, and a rank that runs":  {[]*ending{bystander(2, 1), bystander(0), nil}, 1, 2},
		"a circle, and its cause":         {[]*ending{bystander(1, 2), bystander(0), culprit()}, 2, noRank},
		"a circle through its cause":      {[]*ending{bystander(1), culprit(2), bystander(0)}, 1, noRank},
		"a cause, beside one that runs":   {[]*ending{bystander(1, 2), nil, culprit()}, 2, noRank},
	} {
		b := blame{ends: map[int]*ending{}}
		for rank, e := range c.ends {
			b.ends[rank] = e
		}
		if first, running := b.trace(0); first != c.ends[c.first] || running != c.running {
			t.Errorf("%s: the first is %+v and rank %d is awaited, want rank %d and rank %d", name, first, running, c.first, c.running)
		}
	}
}

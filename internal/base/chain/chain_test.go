package chain

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type member struct{ link Link[member] }

func TestAgainstASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var list List[member]
		var model []*member
		members := make([]member, 6)
		pick := func(t *rapid.T) *member { return &members[rapid.IntRange(0, len(members)-1).Draw(t, "member")] }
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				m := pick(t)
				if list.Push(&m.link, m); !slices.Contains(model, m) {
					model = append(model, m)
				}
			},
			"insert": func(t *rapid.T) {
				if m, next := pick(t), pick(t); !m.link.Linked() && next.link.Linked() {
					list.InsertBefore(&m.link, m, &next.link)
					model = slices.Insert(model, slices.Index(model, next), m)
				}
			},
			"remove": func(t *rapid.T) {
				m := pick(t)
				list.Remove(&m.link)
				model = slices.DeleteFunc(model, func(other *member) bool { return other == m })
			},
			"": func(t *rapid.T) {
				var got []*member
				for m := list.Front(); m != nil; m = m.link.Next() {
					got = append(got, m)
				}
				if !slices.Equal(got, model) || list.Empty() != (len(model) == 0) {
					t.Fatalf("got %v, want %v", got, model)
				}
			},
		})
	})
}

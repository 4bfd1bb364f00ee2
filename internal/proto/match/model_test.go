package match

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type receive struct {
	place Receive[receive]
	want  Pattern
}

type message struct {
	place     Message[message]
	number    int
	peer, tag uint64
}

// selects is the rule, written out bit by bit.
func selects(p Pattern, peer, tag uint64) bool {
	for bit := uint64(1); bit != 0; bit <<= 1 {
		if p.Ignore&bit == 0 && p.Tag&bit != tag&bit {
			return false
		}
	}
	return p.Peer == AnyPeer || p.Peer == peer
}

var (
	peers    = rapid.Uint64Range(1, 3)
	tags     = rapid.OneOf(rapid.Uint64Range(0, 3), rapid.Uint64Range(0, 60), rapid.Just(^uint64(0)))
	patterns = rapid.Custom(func(t *rapid.T) Pattern {
		ignore := rapid.SampledFrom([]uint64{0, 0, 0, 0, 0, 1, 2, 3, 6, 48, 1 << 63, ^uint64(0), ^uint64(0)}).Draw(t, "ignore")
		return Pattern{Peer: rapid.Uint64Range(AnyPeer, 3).Draw(t, "peer"), Tag: tags.Draw(t, "tag"), Ignore: ignore}
	})
)

// takeFirst is the naive twin of every look-up.
func takeFirst[T any](list *[]*T, wanted func(*T) bool) (first *T) {
	if at := slices.IndexFunc(*list, wanted); at >= 0 {
		first = (*list)[at]
		*list = slices.Delete(*list, at, at+1)
	}
	return first
}

func TestPostedAgainstAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var posted Posted[receive]
		var model []*receive
		t.Repeat(map[string]func(*rapid.T){
			"post": func(t *rapid.T) {
				for _, want := range rapid.SliceOfN(patterns, 1, 30).Draw(t, "patterns") {
					r := &receive{want: want}
					r.place.Value = r
					posted.Add(&r.place, want)
					model = append(model, r)
				}
			},
			"arrive": func(t *rapid.T) {
				peer := peers.Draw(t, "peer")
				for _, tag := range rapid.SliceOfN(tags, 1, 30).Draw(t, "tags") {
					want := takeFirst(&model, func(r *receive) bool { return selects(r.want, peer, tag) })
					if got := posted.Take(peer, tag); got != want {
						t.Fatalf("tag %d: got %+v, want %+v", tag, got, want)
					}
				}
			},
			"cancel": func(t *rapid.T) {
				if len(model) > 0 {
					at := rapid.IntRange(0, len(model)-1).Draw(t, "index")
					posted.Remove(&model[at].place)
					model = slices.Delete(model, at, at+1)
				}
			},
			"": func(t *rapid.T) {
				first := slices.DeleteFunc(slices.Clone(model), func(r *receive) bool { return r.want.Peer != 1 })
				if posted.Len() != len(model) || rapid.Bool().Draw(t, "list") && (!slices.Equal(posted.List(AnyPeer), model) || !slices.Equal(posted.List(1), first)) {
					t.Fatal("the lists differ")
				}
			},
		})
	})
}

func TestWaitingAgainstAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var waiting Waiting[message]
		var model, taken []*message
		count := 0
		t.Repeat(map[string]func(*rapid.T){
			"arrive": func(t *rapid.T) {
				for _, tag := range rapid.SliceOfN(tags, 1, 30).Draw(t, "tags") {
					count++
					m := &message{number: count, peer: peers.Draw(t, "peer"), tag: tag}
					m.place.Value = m
					waiting.Stamp(&m.place, m.peer, tag)
					if rapid.IntRange(0, 5).Draw(t, "matched at once") == 5 {
						taken = append(taken, m)
						continue
					}
					waiting.Add(&m.place)
					model = append(model, m)
				}
			},
			"flood": func(t *rapid.T) { // to either side of where it indexes unasked
				if len(model) >= mostFresh { // the checks would be slow
					return
				}
				peer, tag := peers.Draw(t, "peer"), tags.Draw(t, "tag")
				for i := range rapid.IntRange(mostFresh-2, mostFresh+30).Draw(t, "count") {
					count++
					m := &message{number: count, peer: peer, tag: tag + uint64(i%5)}
					m.place.Value = m
					waiting.Stamp(&m.place, m.peer, m.tag)
					waiting.Add(&m.place)
					model = append(model, m)
				}
			},
			"withdraw": func(t *rapid.T) {
				if len(model) > 0 {
					at := len(model) - 1 - rapid.IntRange(0, len(model)-1).Draw(t, "index")
					waiting.Remove(&model[at].place)
					model = slices.Delete(model, at, at+1)
				}
			},
			"receive": func(t *rapid.T) {
				for _, pattern := range rapid.SliceOfN(patterns, 1, 30).Draw(t, "patterns") {
					want := takeFirst(&model, func(m *message) bool { return selects(pattern, m.peer, m.tag) })
					if got := waiting.Find(pattern); got != want {
						t.Fatalf("%+v: got %+v, want %+v", pattern, got, want)
					} else if got != nil {
						waiting.Remove(&got.place)
						taken = append(taken, got)
					}
				}
			},
			"put back": func(t *rapid.T) {
				if len(taken) > 0 {
					at := rapid.IntRange(0, len(taken)-1).Draw(t, "index")
					waiting.Add(&taken[at].place)
					model = append(model, taken[at])
					slices.SortFunc(model, func(a, b *message) int { return a.number - b.number })
					taken = slices.Delete(taken, at, at+1)
				}
			},
			"": func(t *rapid.T) {
				first := slices.DeleteFunc(slices.Clone(model), func(m *message) bool { return m.peer != 1 })
				if waiting.Empty() != (len(model) == 0) || !slices.Equal(waiting.List(AnyPeer), model) || rapid.Bool().Draw(t, "list") && !slices.Equal(waiting.List(1), first) {
					t.Fatal("the lists differ")
				}
				fresh := slices.DeleteFunc(slices.Clone(model), func(m *message) bool { return m.place.indexed() })
				if len(fresh) != waiting.freshCount || len(fresh) >= mostFresh {
					t.Fatalf("%d messages are not indexed, and it counts %d", len(fresh), waiting.freshCount)
				}
			},
		})
	})
}

// A look-up walks one bucket, so short buckets are what makes its time constant.
func TestBucketsStayShortWith100000Tags(t *testing.T) {
	for shift := range 47 {
		var index table[int]
		nodes := make([]node[int], 100_000)
		for i := range nodes {
			nodes[i].peer, nodes[i].tag = 1, uint64(i)<<shift
			index.push(&nodes[i])
		}
		steps := 0
		for _, n := range index.buckets {
			for depth := 1; n != nil; n, depth = n.chain, depth+1 {
				steps += depth
			}
		}
		if steps > 4*len(nodes) {
			t.Errorf("tags %d bits up: a look-up takes %d steps on average", shift, steps/len(nodes))
		}
	}
}

package span

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestAgainstABitmap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set Set
		model := make([]byte, 101)
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				from, n := rapid.IntRange(0, 80).Draw(t, "from"), rapid.IntRange(0, 20).Draw(t, "n")
				set.Add(from, n)
				copy(model[from:], bytes.Repeat([]byte{1}, n))
			},
			"drop": func(t *rapid.T) {
				first, limit := bytes.IndexByte(model, 1), rapid.IntRange(1, 30).Draw(t, "limit")
				if first < 0 {
					set.Reset()
					return
				}
				from, n := set.Front(limit)
				if want := min(limit, bytes.IndexByte(model[first:], 0)); from != first || n != want {
					t.Fatalf("got %d from %d, want %d from %d", n, from, want, first)
				}
				set.Drop(n)
				clear(model[from : from+n])
			},
			"": func(t *rapid.T) {
				if set.Bytes() != bytes.Count(model, []byte{1}) || set.Pieces() != bytes.Count(model, []byte{1, 0}) {
					t.Fatalf("%+v is not %v", set, model)
				}
			},
		})
	})
}

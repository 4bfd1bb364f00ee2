package hostlist

import (
	"slices"
	"strings"
	"testing"
)

var lists = map[string]string{
	"a":                      "a",
	"cn[008-011,020],login2": "cn008 cn009 cn010 cn011 cn020 login2",
	"r[1-2]n[01-02]":         "r1n01 r1n02 r2n01 r2n02",
	"cn[9-10]-ib":            "cn9-ib cn10-ib",
	"cn[099-100].rack-b,[7]": "cn099.rack-b cn100.rack-b 7",
	"10.0.0.[1,3],fd00::7":   "10.0.0.1 10.0.0.3 fd00::7",
}

func TestLists(t *testing.T) {
	for list, names := range lists {
		want := strings.Fields(names)
		if got, err := Expand(list, len(want)); err != nil || !slices.Equal(got, want) {
			t.Errorf("Expand(%q) = %q, %v; want %q", list, got, err, want)
		}
		if got, err := Expand(list, len(want)-1); err == nil {
			t.Errorf("Expand(%q) gave %d names, over its limit", list, len(got))
		}
		if got, err := First(list); err != nil || got != want[0] {
			t.Errorf("First(%q) = %q, %v; want %q", list, got, err, want[0])
		}
	}
}

func TestBadLists(t *testing.T) {
	for list, want := range map[string]string{
		"":                         "empty",
		"a,":                       "empty",
		"a,,b":                     "empty",
		"a,b[1":                    "has no ]",
		"a]":                       "has no [",
		"a[]":                      "neither a number",
		"a[1-]":                    "neither a number",
		"a[+1]":                    "neither a number",
		"a[[1]]":                   "neither a number",
		"a[1-9999999999999999999]": "neither a number",
		"a[3-1]":                   "backwards",
		strings.Repeat("[1]", 2e3): "longer than",
	} {
		_, firstErr := First(list)
		_, expandErr := Expand(list, 100)
		for _, err := range []error{firstErr, expandErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.40q gave %v, want %q", list, err, want)
			}
		}
	}
}

func TestHugeListsAreNotExpanded(t *testing.T) {
	for list, first := range map[string]string{
		"n[1-999999999999999999]":                   "n1",
		"n[1-4294967296][1-4294967296]":             "n11",
		"n" + strings.Repeat("[0-1]", 64) + ",last": "n" + strings.Repeat("0", 64),
	} {
		if got, err := First(list); err != nil || got != first {
			t.Errorf("First(%q) = %q, %v", list, got, err)
		}
		if _, err := Expand(list, 1<<30); err == nil || !strings.Contains(err.Error(), "more than") {
			t.Errorf("Expand(%q) gave %v", list, err)
		}
	}
}

func FuzzExpand(f *testing.F) {
	for list := range lists {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		const limit = 200
		names, err := Expand(list, limit)
		if err != nil {
			return
		}
		if first, err := First(list); err != nil || len(names) > limit || first != names[0] {
			t.Fatalf("First gave %q, %v, and Expand %q", first, err, names)
		}
		if again, err := Expand(strings.Join(names, ","), len(names)); err != nil || !slices.Equal(again, names) {
			t.Fatalf("%q, written out, reads as %q, %v", names, again, err)
		}
	})
}

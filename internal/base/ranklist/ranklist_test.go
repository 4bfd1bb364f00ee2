package ranklist

import (
	"strings"
	"testing"
)

func TestRanges(t *testing.T) {
	if got := (Style{", ", 2, 64}).Text([]int{0, 2, 3, 5, 7, 8, 9}); got != "ranks 0, 2-3, 5, 7-9" {
		t.Errorf("got %q", got)
	}
	if got := (Style{",", 3, 64}).Text([]int{2, 3, 7, 8, 9}); got != "ranks 2,3,7-9" {
		t.Errorf("got %q", got)
	}
	if got := (Style{",", 2, 64}).Text([]int{4}); got != "rank 4" {
		t.Errorf("got %q", got)
	}
	var odd []int
	for n := 1; n < 2000; n += 2 {
		odd = append(odd, n)
	}
	if got := (Style{", ", 2, 64}).Text(odd); !strings.HasSuffix(got, "125, 127 and 936 more") {
		t.Errorf("got %q", got)
	}
}

package serial

import (
	"slices"
	"testing"
)

func TestFunctionsRunInOrderBehindOneThatWaits(t *testing.T) {
	var q Queue
	var got, want []int
	release := make(chan struct{})
	last := q.Go(func() { <-release })
	for i := range 100 {
		want = append(want, i)
		last = q.Go(func() { got = append(got, i) })
	}
	close(release)
	<-last
	if !slices.Equal(got, want) {
		t.Errorf("they ran in the order %v", got)
	}
}

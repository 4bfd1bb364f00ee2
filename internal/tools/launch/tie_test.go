package launch

import (
	"testing"

	"github.com/sennit-go/sennit/internal/boot/supervised"
)

func TestTheFirstAnchorStandsEvenWhenTheRegistersAreFull(t *testing.T) {
	a := anchors{}
	want := func(proposed tie, anchor int) {
		t.Helper()
		if got := *a.decide(proposed); got != (tie{proposed.Group, anchor}) {
			t.Fatalf("%+v was answered with %+v, want %d", proposed, got, anchor)
		}
	}
	for group := range mostTies {
		want(tie{uint64(group), group}, group)
	}
	want(tie{mostTies, 1}, supervised.NoRegister)
	for group := range mostTies {
		want(tie{uint64(group), group + 1}, group)
	}
}

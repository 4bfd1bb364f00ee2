package segment

import (
	"fmt"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/golden"
)

// Ranks of different releases must find each other's parts in the same places.
func TestGoldenGeometry(t *testing.T) {
	pinned := golden.Open(t, "geometry")
	for _, ranks := range []int{2, 8, 17, MostRanks} {
		slots, controlBytes, outboxBytes := geometry(ranks)
		outboxesAt, total := sizes(ranks)
		pinned.Want(fmt.Sprint(ranks, " ranks"), fmt.Sprint(slots, controlBytes, outboxesAt, outboxBytes, CellBytes(ranks), total))
	}
}

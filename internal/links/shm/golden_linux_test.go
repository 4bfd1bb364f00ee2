package shm

import (
	"testing"

	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/internal/wire"
)

func TestGoldenSocketName(t *testing.T) {
	golden.Open(t, "socket").Want("name", socketName(wire.ID{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}))
}

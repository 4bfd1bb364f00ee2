package proto

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/golden"
)

func TestGoldenSpaces(t *testing.T) {
	pinned := golden.Open(t, "spaces")
	for _, quoted := range pinned.Names {
		pinned.Want(quoted, fmt.Sprintf("%016x", spaceID(strings.Trim(quoted, `"`))))
	}
}

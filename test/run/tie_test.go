package run

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/boot/supervised"
)

// anchor proposes its own rank for one group and a fixed one for another, and prints the answers.
func anchor([]string) error {
	rank, err := strconv.Atoi(os.Getenv("SENNIT_RANK"))
	if err != nil {
		return err
	}
	launcher := supervised.Attach(rank)
	contested, err := launcher.BreakTie(context.Background(), 1, rank)
	if err != nil {
		return err
	}
	agreed, err := launcher.BreakTie(context.Background(), 2, 99)
	fmt.Println(contested, agreed)
	return err
}

func TestEveryHostGetsTheSameAnchor(t *testing.T) {
	l := remote(t, "--host", "alpha:2,beta:2,localhost:2", self, "play", "anchor").want(0)
	l.prints(slices.Repeat([]string{strings.Fields(l.stdout.String())[0] + " 99"}, 6)...)
}

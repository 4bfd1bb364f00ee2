//go:build !race

package job_test

import (
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/job"
)

// The compiler inlines Barrier into its caller. In another package it knows less of the generic function
// behind it, so an argument that stays on the stack in package job can still escape here.
func TestABarrierFromAnotherPackageDoesNotAllocate(t *testing.T) {
	ctx := t.Context()
	g, err := job.Join(ctx, sennit.Config{Listen: "127.0.0.1:0", Secret: testkit.Secret}, job.WithRank(0, 1), job.WithRoot("127.0.0.1"))
	if err != nil {
		t.Fatal(err)
	}
	allocations := testing.AllocsPerRun(500, func() {
		if err := g.Barrier(ctx); err != nil {
			t.Error(err)
		}
	})
	if allocations > 0 {
		t.Errorf("a barrier allocates %v times", allocations)
	}
	if err := g.Leave(ctx); err != nil {
		t.Error(err)
	}
}

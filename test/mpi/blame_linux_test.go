//go:build system

package mpi

import "testing"

func TestTheLauncherNamesTheRankThatAborted(t *testing.T) {
	h := newHost(t)
	for range 5 {
		h.sennit(7, own(t), "abort", "42").want(42, "rank 1: MPI_Abort was called", "sennit run: rank 1 on localhost exited with status 42")
	}
}

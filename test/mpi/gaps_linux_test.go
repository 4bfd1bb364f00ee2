//go:build system

package mpi

import "testing"

func gapsProgram(t *testing.T) string {
	return compile(t, ours(t, "bin/mpicc"), "gaps", "testdata/gaps/*.c", "-O2")
}

func TestCollectivesMoveDataWithGapsInPieces(t *testing.T) {
	eachTransport(t, func(t *testing.T, h host, setting string) {
		equal(t, h.sennit(3, setting, gapsProgram(t), "results", "1100").want(0), done(3))
		equal(t, h.sennit(3, setting, gapsProgram(t), "steps").want(0), done(3))
		equal(t, h.sennit(2, setting, gapsProgram(t), "memory", "68").want(0), done(2))
		equal(t, h.sennit(2, setting, gapsProgram(t), "disagreements").want(0), done(2))
		equal(t, h.sennit(2, "--keep-going", setting, gapsProgram(t), "death").want(137, "rank 1", "SIGKILL"), done(1))
	})
}

func TestDataWithGapsCrossesBothLevels(t *testing.T) {
	_, start := startOnTwoHosts(t)
	for _, r := range start(gapsProgram(t), "results", "300") {
		equal(t, r.want(0), done(1))
	}
}

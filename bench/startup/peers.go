package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// peerProgram is the twin of barrierRank.
const peerProgram = `#include <mpi.h>
int main(int argc, char **argv) { return MPI_Init(&argc, &argv) || MPI_Barrier(MPI_COMM_WORLD) || MPI_Finalize(); }
`

// buildPeers installs Open MPI and MPICH under peersDir if they are not there, and builds their programs in dir.
func buildPeers(ctx context.Context, peersDir, dir string, log io.Writer) (peers []contender, err error) {
	if peersDir == "" {
		if peersDir, err = os.UserCacheDir(); err != nil {
			return nil, fmt.Errorf("give --peers: %w", err)
		}
		peersDir += "/sennit-peers"
	}
	if peersDir, err = filepath.Abs(peersDir); err != nil {
		return nil, err
	}
	for _, p := range []struct{ library, folder, packages, flags string }{
		{"Open MPI", "ompi", "openmpi ucx", "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,sm"}, // as in bench/compare
		{"MPICH", "mpich", "mpich", ""},
	} {
		prefix, program := filepath.Join(peersDir, p.folder), filepath.Join(dir, p.folder)
		launcher := prefix + "/bin/mpirun"
		var steps [][]string
		if _, err := os.Stat(launcher); err != nil {
			fmt.Fprintln(log, "Installing", p.library, "in", prefix)
			steps = append(steps, append([]string{"micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge"}, strings.Fields(p.packages)...))
		}
		compile := []string{cmp.Or(os.Getenv("CC"), "cc"), "-O2", "-o", program, "-isystem", prefix + "/include", "-x", "c", "-",
			"-L" + prefix + "/lib", "-Wl,-rpath," + prefix + "/lib", "-lmpi"}
		for _, argv := range append(steps, compile) {
			step := exec.CommandContext(ctx, argv[0], argv[1:]...)
			step.Stdin, step.Stdout, step.Stderr = strings.NewReader(peerProgram), log, log
			if err := step.Run(); err != nil {
				return nil, fmt.Errorf("%s: %w", strings.Join(argv, " "), err)
			}
		}
		peers = append(peers, contender{p.library, append([]string{launcher}, strings.Fields(p.flags)...), []string{program}})
	}
	return peers, nil
}

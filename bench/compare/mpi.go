package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// mpiLibrary is Sennit's, built from the checkout that this command runs in.
type mpiLibrary struct{ prefix string }

func buildMPI(ctx context.Context, dir string, log io.Writer) (*mpiLibrary, error) {
	checkout, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/sennit-go/sennit").Output()
	if err != nil {
		return nil, fmt.Errorf("--mpi must run in a checkout of Sennit: %w", err)
	}
	l := &mpiLibrary{filepath.Join(dir, "sennit")}
	build := exec.CommandContext(ctx, filepath.Join(strings.TrimSpace(string(checkout)), "bindings", "mpi", "build"), l.prefix)
	build.Stdout, build.Stderr = log, log
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("building the MPI library: %w", err)
	}
	return l, compileBench(ctx, l.prefix, "mpi_abi", filepath.Join(l.prefix, "mpibench"), log)
}

func (l *mpiLibrary) command(suite, transport string, ranks int) []string {
	argv := []string{filepath.Join(l.prefix, "bin", "sennit"), "run", "--mpi", "-n", strconv.Itoa(ranks)}
	if transport == "tcp" {
		argv = append(argv, "-x", "SENNIT_TRANSPORTS=tcp")
	}
	return append(argv, filepath.Join(l.prefix, "mpibench"), suite)
}

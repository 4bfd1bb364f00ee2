package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	sennitName = "sennit"
	ucxName    = "ucx"
	mpiName    = "openmpi"
)

var libraries = []string{sennitName, ucxName, mpiName}

//go:embed peers/mpibench.c
var mpibenchSource string

// peers is an installation of Open MPI and UCX. Both run the same program, through MPI: one with
// Open MPI's own transports, the other with UCX's.
type peers struct{ prefix, mpirun, mpibench string }

func installPeers(ctx context.Context, dir string, log io.Writer) (*peers, error) {
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("give --peers: %w", err)
		}
		dir = filepath.Join(cache, "sennit-peers")
	}
	prefix, err := filepath.Abs(filepath.Join(dir, "ompi"))
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(mpibenchSource))
	p := &peers{prefix, filepath.Join(prefix, "bin", "mpirun"), filepath.Join(prefix, fmt.Sprintf("mpibench-%x", sum[:6]))}
	if _, err := os.Stat(p.mpirun); err != nil {
		fmt.Fprintln(log, "installing Open MPI and UCX in", prefix)
		install := exec.CommandContext(ctx, "micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "openmpi", "ucx")
		if err := runLogged("installing the peers from conda-forge", install, log); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(p.mpibench); err != nil {
		return p, compileBench(ctx, prefix, "mpi", p.mpibench, log)
	}
	return p, nil
}

// compileBench compiles mpibench.c against the MPI library that is installed at prefix.
func compileBench(ctx context.Context, prefix, library, program string, log io.Writer) error {
	lib := filepath.Join(prefix, "lib")
	build := exec.CommandContext(ctx, cmp.Or(os.Getenv("CC"), "cc"), "-O2", "-x", "c", "-",
		"-I"+filepath.Join(prefix, "include"), "-L"+lib, "-Wl,-rpath,"+lib, "-l"+library, "-o", program)
	build.Stdin = strings.NewReader(mpibenchSource)
	return runLogged("compiling mpibench.c", build, log)
}

func (p *peers) command(library, suite, transport string, ranks int) []string {
	layers := strings.Replace(transport, "shm", "sm", 1) + ",self"
	argv := []string{p.mpirun, "--allow-run-as-root", "--oversubscribe", "-n", strconv.Itoa(ranks)}
	if library == ucxName {
		argv = append(argv, "-x", "UCX_TLS="+layers, "--mca", "pml", "ucx", "--mca", "pml_ucx_tls", "any", "--mca", "pml_ucx_devices", "any")
	} else {
		argv = append(argv, "--mca", "pml", "ob1", "--mca", "btl", layers, "--mca", "btl_tcp_if_include", "lo")
	}
	return append(argv, p.mpibench, suite)
}

// versions reads the names of conda's records, such as ucx-1.22.0-h1234_0.json.
func (p *peers) versions() map[string]string {
	versions := map[string]string{ucxName: "of unknown version", mpiName: "of unknown version"}
	records, _ := os.ReadDir(filepath.Join(p.prefix, "conda-meta")) // an installation by other means has none
	for _, record := range records {
		if fields := strings.Split(record.Name(), "-"); len(fields) == 3 && versions[fields[0]] != "" {
			versions[fields[0]] = fields[1]
		}
	}
	return versions
}

// mpiLibrary is Sennit's, built from the checkout that this command runs in.
type mpiLibrary struct{ prefix string }

func buildMPI(ctx context.Context, dir string, log io.Writer) (*mpiLibrary, error) {
	checkout, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/sennit-go/sennit").Output()
	if err != nil {
		return nil, fmt.Errorf("--mpi must run in a checkout of Sennit: %w", err)
	}
	l := &mpiLibrary{filepath.Join(dir, "sennit")}
	build := exec.CommandContext(ctx, filepath.Join(strings.TrimSpace(string(checkout)), "bindings", "mpi", "build"), l.prefix)
	if err := runLogged("building the MPI library", build, log); err != nil {
		return nil, err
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

// runLogged runs one step of an installation. what names the step in an error.
func runLogged(what string, step *exec.Cmd, log io.Writer) error {
	step.Stdout, step.Stderr = log, log
	if err := step.Run(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

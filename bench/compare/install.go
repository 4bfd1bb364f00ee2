package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// programs are what the contenders run. UCX and Open MPI run the same one, through MPI: one with
// UCX's transports, and the other with Open MPI's own. For the one-sided works, each has a program
// on its own API.
type programs struct {
	peers string // the prefix where UCX and Open MPI are installed
	dir   string // has bin/sennit, and the programs of the ranks: ours, theirs, window_mpi and window_ucx
}

// build installs the peers under peersDir if they are not there, and builds the rest in dir.
func build(ctx context.Context, peersDir, dir string, mpi bool, log io.Writer) (p programs, err error) {
	if peersDir == "" {
		if peersDir, err = os.UserCacheDir(); err != nil {
			return p, fmt.Errorf("give --peers: %w", err)
		}
		peersDir += "/sennit-peers"
	}
	p.dir = dir
	if p.peers, err = filepath.Abs(peersDir + "/ompi"); err != nil {
		return p, err
	}
	found, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/sennit-go/sennit").Output()
	if err != nil {
		return p, fmt.Errorf("finding the checkout of Sennit, where this must run: %w", err)
	}
	checkout := strings.TrimSpace(string(found))
	compile := func(program, sources, prefix, libraries string) []string {
		argv := []string{cmp.Or(os.Getenv("CC"), "cc"), "-O2", "-Wall", "-Wextra", "-Werror", "-o", dir + program,
			"-isystem", prefix + "/include", "-L" + prefix + "/lib", "-Wl,-rpath," + prefix + "/lib"}
		for source := range strings.FieldsSeq("rank.c " + sources) {
			argv = append(argv, "bench/compare/peers/"+source)
		}
		return append(argv, strings.Fields(libraries)...)
	}
	var steps [][]string
	if _, err := os.Stat(p.peers + "/bin/mpirun"); err != nil {
		fmt.Fprintln(log, "Installing Open MPI and UCX in", p.peers)
		steps = append(steps, []string{"micromamba", "create", "-y", "-q", "-p", p.peers, "-c", "conda-forge", "openmpi", "ucx"})
	}
	if mpi {
		steps = append(steps, []string{checkout + "/bindings/mpi/build", dir}, compile("/ours", "twosided.c", dir, "-lmpi_abi"))
	} else {
		steps = append(steps, []string{"go", "build", "-o", dir + "/bin/sennit", "./cmd/sennit"},
			[]string{"go", "build", "-o", dir + "/ours", "./bench/compare/rank"},
			compile("/window_mpi", "onesided.c window_mpi.c", p.peers, "-lmpi"),
			compile("/window_ucx", "onesided.c window_ucx.c", p.peers, "-lmpi -lucp -lucs"))
	}
	for _, argv := range append(steps, compile("/theirs", "twosided.c", p.peers, "-lmpi")) {
		step := exec.CommandContext(ctx, argv[0], argv[1:]...)
		step.Dir, step.Env, step.Stdout, step.Stderr = checkout, append(os.Environ(), "TMPDIR="+dir), log, log
		if err := step.Run(); err != nil {
			return p, fmt.Errorf("%s: %w", strings.Join(argv, " "), err)
		}
	}
	return p, nil
}

// command starts a library's job. With two hosts, slots places the ranks, and agent stands in for ssh.
func (p programs) command(library string, s setting, slots, agent string) []string {
	argv := []string{p.peers + "/bin/mpirun", "--allow-run-as-root", "--oversubscribe", "-n", strconv.Itoa(s.Ranks)}
	add := func(words string, more ...string) { argv = append(append(argv, strings.Fields(words)...), more...) }
	if library == libraries[0] {
		argv = []string{p.dir + "/bin/sennit", "run", "-n", strconv.Itoa(s.Ranks)}
		if s.Transport == "tcp" {
			add("-x SENNIT_TRANSPORTS=tcp")
		}
		if s.MPI {
			add("--mpi")
		}
		if s.Hosts > 1 {
			add("-x SENNIT_ENCRYPT=never --host", slots, "--ssh", agent)
		}
		return append(argv, p.dir+"/ours")
	}
	layers, device := "self,"+strings.Replace(s.Transport, "shm", "sm", 1), "lo"
	if s.Hosts > 1 {
		layers, device = strings.TrimSuffix(layers, ",tcp")+",tcp", "eth0"
		// Each host believes that it has all the cores to itself. So it would bind its ranks to the
		// same ones as the other, and might not see that they are oversubscribed.
		add("--bind-to none --mca mpi_yield_when_idle", strconv.FormatBool(s.Ranks > runtime.NumCPU()))
		add("--host", slots, "--prtemca", "plm_ssh_agent", agent)
	}
	if library == "UCX" {
		add("--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=" + layers)
	} else {
		add("--mca pml ob1 --mca btl", layers, "--mca", "btl_tcp_if_include", device)
	}
	if !s.OneSided {
		return append(argv, p.dir+"/theirs")
	}
	flags, program := forOneSided(library, s.twoOverTCP())
	add(flags, p.dir+program)
	return argv
}

// forOneSided gives a peer's program for the one-sided works, and the flags of mpirun with which it is fastest.
func forOneSided(library string, tcp bool) (flags, program string) {
	switch {
	case library == "UCX" && tcp: // A get is answered in segments, by default of 8 KiB.
		return "-x UCX_TCP_TX_SEG_SIZE=256K -x UCX_TCP_RX_SEG_SIZE=256K", "/window_ucx"
	case library == "UCX": // By default a large put goes through the kernel, even to memory that is mapped.
		return "-x UCX_ZCOPY_THRESH=inf", "/window_ucx"
	case tcp: // A get of more than one fragment, by default 128 KiB, sends more bytes and takes longer.
		return "--mca osc rdma --mca btl_tcp_max_send_size 2097152 -x WINDOW_PRIVATE=1", "/window_mpi"
	}
	return "--mca osc sm", "/window_mpi"
}

// versions reads the names of conda's records, such as ucx-1.22.0-h1234_0.json.
func (p programs) versions() string {
	version := func(name string) string {
		records, _ := filepath.Glob(p.peers + "/conda-meta/" + name + "-[0-9]*")
		if len(records) == 0 { // it was installed by other means
			return "of unknown version"
		}
		return strings.Split(filepath.Base(records[0]), "-")[1]
	}
	return fmt.Sprintf("UCX %s and Open MPI %s", version("ucx"), version("openmpi"))
}

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/tools/hostfile"
	"github.com/sennit-go/sennit/internal/tools/launch"
)

func init() { commands = append(commands, runCommand, superviseCommand) }

// A runner gathers a job from the arguments.
type runner struct {
	job      launch.Job
	part     part   // the one being read
	parts    []part // those before it
	env      []string
	mapping  mapping
	warnings []string // about the arguments

	allocation *hostfile.Allocation // nil outside one
	globalDir  string               // for the programs that have no other

	ssh, sshOptions, mpi, appfile string
	asMPIExec, exportNone         bool
	noInput, mergeOutput, dryRun  bool
	help, version                 bool
}

// A part is what stands between two colons: a program, and the flags that can differ between programs.
type part struct {
	args        []string
	size        int
	hosts       []string
	hostfile    string
	dir, ownDir string   // the first part's dir is for every program
	bareIsOne   bool     // a bare line of the host file is one slot
	env, ownEnv []string // the first part's env is for every program
}

func runCommand() *cobra.Command {
	r := &runner{asMPIExec: isMPIExec(os.Args[0])}
	command := &cobra.Command{
		Use:   "run [flags] PROGRAM [ARGUMENT...] [: [flags] PROGRAM [ARGUMENT...]]...",
		Short: "Run a program as the ranks of a job, on this host or others",
		Long: `Run a program as the ranks of a job. Each has SENNIT_RANK, SENNIT_SIZE and
SENNIT_LOCAL_RANK, and what job.Join needs. Output comes in whole lines, and
standard input goes to rank 0. The exit status is that of the first rank to fail.

With no hosts given, those of a batch system's allocation are used. Other hosts
are reached with ssh, which must log in with no prompt. Each needs the program,
and sennit: at the same path as here, or on its PATH.

The flags of Open MPI's, MPICH's and Intel MPI's launchers work too, such as
-np, -machinefile, -ppn and -genv. One that cannot be honoured is refused.`,
		Example: `  sennit run -n 8 ./program
  sennit run --mpi -n 1 ./manager : -n 4 ./worker
  sennit run --host alpha:4,beta:4 -x LOG_LEVEL=debug ./program --its-flag
  sennit run --hostfile hosts.txt -n 16 --dry-run`,
		DisableFlagParsing: true, // see runner.parse
		PreRunE: func(c *cobra.Command, args []string) error {
			if err := r.parse(c, args); err != nil || r.help || r.version {
				return err
			}
			return r.check(c)
		},
		RunE: func(c *cobra.Command, _ []string) error {
			switch {
			case r.help:
				return c.Help()
			case r.version:
				_, err := fmt.Fprintln(c.OutOrStdout(), "sennit", version())
				return err
			case r.dryRun:
				return r.show(c.OutOrStdout(), c.ErrOrStderr())
			}
			return r.run(c.Context(), c.ErrOrStderr())
		},
	}
	flags := command.Flags()
	flags.FuncP("ranks", "n", "a `number` of ranks (default one a slot; with no hosts, one a CPU)", r.setSize)
	flags.StringArrayVarP(&r.part.hosts, "host", "H", nil, "a `list` of hosts and their slots, such as a:4,b:2,cn[1-3]")
	flags.Func("hostfile", "a `file` with a host a line, such as \"alpha slots=4\"", r.setHostfile)
	flags.Func("map-by", "place ranks by a `policy`: slot, node, package, ppr:2:node, slot:pe=4...", r.mapping.setPolicy)
	flags.Func("bind-to", "bind each rank to an `object`: core, hwthread, package, numa, l3cache or none", r.mapping.setBinding)
	flags.BoolVar(&r.job.ShowCPUs, "report-bindings", false, "print each rank's host and CPUs")
	flags.StringVar(&r.appfile, "app", "", "a `file` with the flags and a program on each line, in place of colons")
	flags.BoolVar(&r.dryRun, "dry-run", false, "print the placement, and contact nothing")
	flags.BoolVar(&r.job.KeepGoing, "keep-going", false, "let the other ranks go on when one fails")
	flags.Func("timeout", "end the job after a `duration`, such as 90s, with status 124", durationFlag("--timeout", &r.job.Timeout))
	r.job.Grace = launch.DefaultGrace
	flags.Func("grace", fmt.Sprintf("the `duration` that ranks have between SIGTERM and SIGKILL (default %v)", r.job.Grace), durationFlag("--grace", &r.job.Grace))
	flags.BoolVarP(&r.job.Label, "label", "l", false, "start each line of output with its rank")
	flags.StringArrayVarP(&r.part.env, "env", "x", nil, "give every rank a `variable`: NAME=VALUE, or NAME or PREFIX* from here")
	flags.StringVar(&r.part.dir, "dir", "", "the `directory` that the ranks start in (default this one)")
	flags.StringVar(&r.ssh, "ssh", "ssh", "the ssh `command` and any options, split at spaces")
	flags.StringVar(&r.job.RemoteSennit, "remote-sennit", "", "the `path` of sennit on other hosts (default as here, then their PATH)")
	flags.StringVar(&r.mpi, "mpi", "", "run an MPI program on Sennit's "+mpiLibrary+"; --mpi=`directory` says where that is")
	flags.Lookup("mpi").NoOptDefVal = findMPI
	flags.BoolVarP(&r.help, "help", "h", false, "help for run")
	return command
}

func superviseCommand() *cobra.Command {
	return &cobra.Command{
		Use:    launch.SupervisorCommand,
		Short:  "Run one host's ranks for sennit run",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(c *cobra.Command, _ []string) error { return launch.Supervise(c.Context()) },
	}
}

func (r *runner) run(ctx context.Context, stderr io.Writer) (err error) {
	// The launcher's own node must agree with the ranks' on settings such as SENNIT_AUTH.
	for _, entry := range r.job.Env {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "SENNIT_") {
			if err := os.Setenv(name, value); err != nil {
				return err
			}
		}
	}
	r.warnOfVariables(stderr)
	r.job.Stdin, r.job.Stdout, r.job.Stderr = os.Stdin, os.Stdout, os.Stderr
	if r.mergeOutput {
		r.job.Stderr = os.Stdout
	}
	if r.noInput {
		if r.job.Stdin, err = os.Open(os.DevNull); err != nil {
			return err
		}
	}
	r.job.Clean = func(text string) string { return safe.Printable(text, '\n') }
	os.Exit(launch.Run(ctx, r.job))
	return nil
}

func (r *runner) warnOfVariables(stderr io.Writer) {
	// With a secret of its own, this makes no file. The launcher reports a bad value.
	set, err := settings.Resolve(settings.Given{Secret: rand.Text() + rand.Text()})
	if err != nil {
		return
	}
	env := slices.Concat(os.Environ(), r.job.Env)
	for _, p := range r.job.Programs {
		env = append(env, p.Env...)
	}
	for _, warning := range slices.Compact(slices.Concat(r.warnings, unknownVariables(env, set.Origins))) {
		fmt.Fprintln(stderr, "sennit run: warning:", safe.Printable(warning))
	}
}

func (r *runner) show(stdout, stderr io.Writer) error {
	r.warnOfVariables(stderr)
	placed, err := r.job.Plan(0)
	if err != nil {
		return err
	}
	var table strings.Builder
	for rank, p := range placed {
		table.WriteString("rank " + strconv.Itoa(rank) + " " + p.Login.String())
		if len(r.job.Programs) > 1 {
			table.WriteString(" " + safe.Printable(r.job.Programs[p.Program].Args[0]))
		}
		table.WriteString("\n")
	}
	if _, err := io.WriteString(stdout, table.String()); err != nil {
		return err
	}
	// An error, from too many slots, also shows that the CPUs matter.
	few, _ := r.job.Plan(1)
	many, _ := r.job.Plan(hostfile.MostPlacedRanks)
	if !slices.Equal(few, many) {
		fmt.Fprintln(stderr, "sennit run: the placement depends on other hosts' CPUs; this takes them to be as here, and a real run asks them")
	}
	return nil
}

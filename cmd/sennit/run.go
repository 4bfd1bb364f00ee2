package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/hostfile"
	"github.com/sennit-go/sennit/internal/launch"
	"github.com/sennit-go/sennit/internal/safe"
)

func init() { commands = append(commands, runCommand, superviseCommand) }

type runner struct {
	job           launch.Job
	hosts, env    []string
	hostfile, ssh string
	mpi           string
	dryRun        bool
}

func runCommand() *cobra.Command {
	r := new(runner)
	command := &cobra.Command{
		Use:   "run [flags] PROGRAM [ARGUMENT...]",
		Short: "Run a program as the ranks of a job, on this host or a few others",
		Long: `Run a program as the ranks of a job. Each has SENNIT_RANK, SENNIT_SIZE and
SENNIT_LOCAL_RANK, and what job.Join needs. Output comes in whole lines, and
standard input goes to rank 0. The exit status is that of the first rank to fail.

Other hosts are reached with ssh, which must log in with no prompt. Each needs
the program, and sennit: at the same path as here, or on its PATH.`,
		Example: `  sennit run -n 8 ./program
  sennit run --mpi -n 4 ./a.out
  sennit run --host alpha:4,beta:4 -x LOG_LEVEL=debug ./program --its-flag
  sennit run --hostfile hosts.txt -n 16 --dry-run`,
		PreRunE: r.check,
		RunE:    func(c *cobra.Command, _ []string) error { return r.run(c.Context(), c.OutOrStdout(), c.ErrOrStderr()) },
	}
	flags := command.Flags()
	flags.SetInterspersed(false) // all that follows the program is the program's
	flags.IntVarP(&r.job.Size, "ranks", "n", 0, "how many ranks (default one a slot; with no hosts, one a CPU)")
	flags.StringArrayVarP(&r.hosts, "host", "H", nil, "a `list` of hosts and their slots, such as a:4,b:2,cn[1-3]")
	flags.StringVar(&r.hostfile, "hostfile", "", "a `file` with a host a line, such as \"alpha slots=4\"")
	flags.BoolVar(&r.dryRun, "dry-run", false, "print the placement, and contact nothing")
	flags.BoolVar(&r.job.KeepGoing, "keep-going", false, "let the other ranks go on when one fails")
	flags.DurationVar(&r.job.Timeout, "timeout", 0, "end the job after this long, such as 90s, with status 124")
	flags.BoolVarP(&r.job.Label, "label", "l", false, "start each line of output with its rank")
	flags.StringArrayVarP(&r.env, "env", "x", nil, "give every rank a `variable`: NAME=VALUE, or NAME or PREFIX* from here")
	flags.StringVar(&r.job.Dir, "dir", "", "the `directory` that the ranks start in (default this one)")
	flags.StringVar(&r.ssh, "ssh", "ssh", "the ssh `command` and any options, split at spaces")
	flags.StringVar(&r.job.RemoteSennit, "remote-sennit", "", "the `path` of sennit on other hosts (default as here, then their PATH)")
	flags.StringVar(&r.mpi, "mpi", "", "run an MPI program on Sennit's "+mpiLibrary+"; --mpi=`directory` says where that is")
	flags.Lookup("mpi").NoOptDefVal = findMPI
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

func (r *runner) check(c *cobra.Command, args []string) (err error) {
	given := c.Flags().Changed
	r.job.Args, r.job.SSH = args, strings.Fields(r.ssh)
	switch {
	case len(args) == 0 && !r.dryRun:
		return errors.New("a program to run is missing, as in: sennit run -n 4 ./program")
	case given("ranks") && (r.job.Size < 1 || r.job.Size > hostfile.MostRanks):
		return fmt.Errorf("-n is %d, but accepts 1 to %d", r.job.Size, hostfile.MostRanks)
	case r.job.Timeout < 0:
		return fmt.Errorf("--timeout is %v, but must not be negative", r.job.Timeout)
	case len(r.job.SSH) == 0:
		return errors.New("--ssh needs a value")
	case strings.Contains(r.job.RemoteSennit, "\n") || strings.HasPrefix(r.job.RemoteSennit, "-"):
		return fmt.Errorf("--remote-sennit is %q, but accepts a path", r.job.RemoteSennit)
	case given("host") && given("hostfile"):
		return errors.New("--host and --hostfile cannot both be given")
	case given("hostfile") && r.hostfile == "":
		return errors.New("--hostfile needs a value")
	case given("hostfile"):
		if r.job.Hosts, err = hostfile.Read(r.hostfile); err != nil {
			return err
		}
	case given("host"):
		if r.job.Hosts, err = hostfile.ParseList(strings.Join(r.hosts, ",")); err != nil {
			return fmt.Errorf("--host: %w", err)
		}
	default:
		r.job.Hosts = []hostfile.Host{{Login: hostfile.Login{Name: "localhost"}, Slots: hostfile.AllCPUs}}
	}
	if _, err := r.place(1); err != nil {
		return err
	}
	for _, each := range r.env {
		entries, err := forwarded(each)
		if err != nil {
			return err
		}
		r.job.Env = append(r.job.Env, entries...)
	}
	if given("mpi") {
		return r.useMPI()
	}
	return nil
}

// forwarded gives the entries that one --env stands for.
func forwarded(flag string) ([]string, error) {
	name, _, hasValue := strings.Cut(flag, "=")
	prefix, isPattern := strings.CutSuffix(name, "*")
	value, isSet := os.LookupEnv(name)
	switch {
	case name == "":
		return nil, errors.New("--env accepts NAME=VALUE, NAME or PREFIX*, and the name is missing")
	case hasValue && name == "SENNIT_SECRET":
		return nil, errors.New("--env would show SENNIT_SECRET to other users: set it in the environment, from which it reaches every rank")
	case hasValue:
		return []string{flag}, nil
	case isPattern:
		return slices.DeleteFunc(os.Environ(), func(entry string) bool { return !strings.HasPrefix(entry, prefix) }), nil
	case !isSet:
		return nil, fmt.Errorf("--env names %q, which is not set", name)
	}
	return []string{name + "=" + value}, nil
}

// place places the ranks as if each other host had so many CPUs.
func (r *runner) place(remoteCPUs int) ([]int, error) {
	return hostfile.Place(r.job.Hosts, r.job.Size, func(i int) int {
		if cpus := launch.LocalCPUs(r.job.Hosts[i].Login); cpus > 0 {
			return cpus
		}
		return remoteCPUs
	})
}

func (r *runner) run(ctx context.Context, stdout, stderr io.Writer) error {
	if r.dryRun {
		return r.show(stdout, stderr)
	}
	// The launcher's own node must agree with the ranks' on settings such as SENNIT_AUTH.
	for _, entry := range r.job.Env {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "SENNIT_") {
			if err := os.Setenv(name, value); err != nil {
				return err
			}
		}
	}
	r.job.Stdin, r.job.Stdout, r.job.Stderr = os.Stdin, os.Stdout, os.Stderr
	r.job.Clean = func(text string) string { return safe.Printable(text, '\n') }
	os.Exit(launch.Run(ctx, r.job))
	return nil
}

func (r *runner) show(stdout, stderr io.Writer) error {
	counts, err := r.place(runtime.NumCPU())
	if err != nil {
		return err
	}
	var table strings.Builder
	rank := 0
	for i, count := range counts {
		for range count {
			table.WriteString("rank " + strconv.Itoa(rank) + " " + r.job.Hosts[i].String() + "\n")
			rank++
		}
	}
	if _, err := io.WriteString(stdout, table.String()); err != nil {
		return err
	}
	// An error, from too many slots, also shows that the CPUs matter.
	few, _ := r.place(1)
	many, _ := r.place(hostfile.MostRanks)
	if !slices.Equal(few, many) {
		fmt.Fprintf(stderr, "sennit run: a host with no slots= has a slot for each CPU; this takes it to have %d, as here, and a real run asks it\n", runtime.NumCPU())
	}
	return nil
}

// Command sennit starts jobs, and measures and inspects Sennit.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/tools/launch"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() { os.Exit(execute(launch.Job{})) }

// isMPIExec says whether the command was started through a symbolic link that has the name of an MPI launcher.
func isMPIExec(path string) bool {
	name := filepath.Base(path)
	return name == "mpiexec" || name == "mpirun"
}

// execute runs the command line, and returns the exit status. "sennit run" fills in a copy of job.
func execute(job launch.Job) int {
	args := os.Args[1:]
	if isMPIExec(os.Args[0]) && !slices.Equal(args, []string{launch.SupervisorCommand}) {
		args = append([]string{"run", "--mpi"}, args...)
	}
	if len(args) > 0 && args[0] == "run" {
		job.ForwardSIGURG = launch.Restart()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills

	root := &cobra.Command{
		Use:           "sennit",
		Short:         "Sennit moves messages between processes, over shared memory, TCP and RDMA",
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version(),
	}
	root.SetVersionTemplate("sennit {{.Version}}\n")
	root.SetArgs(args)
	// Whatever fails before a command's RunE, its PreRunE included, is a mistake in the arguments.
	started := false
	for _, command := range []*cobra.Command{benchCommand(), infoCommand(), pingCommand(), statusCommand(), runCommand(job), superviseCommand(), spawnCommand()} {
		run := command.RunE
		command.RunE = func(c *cobra.Command, args []string) error {
			started = true
			return run(c, args)
		}
		root.AddCommand(command)
	}
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintf(os.Stderr, "%s: interrupted\n", command.CommandPath())
		return exitInterrupted
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", command.CommandPath(), safe.Printable(err.Error(), '\n', '\t'))
	if !started {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
		return exitUsage
	}
	return exitFailed
}

// version describes this build. In a checkout, Go makes the module's version from the revision.
func version() string {
	module := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s, wire version %d, %s %s/%s", module, handshake.Spoken.Most, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// Command sennit starts jobs, and measures and inspects Sennit. docs/cli.md describes it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/tools/launch"
)

// Each subcommand has a file of its own.
var commands = []func() *cobra.Command{
	benchCommand,
	infoCommand,
	pingCommand,
	statusCommand,
}

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	args := os.Args[1:]
	if isMPIExec(os.Args[0]) && !slices.Equal(args, []string{launch.SupervisorCommand}) {
		args = append([]string{"run", "--mpi"}, args...)
	}
	if len(args) > 0 && args[0] == "run" {
		launch.Restart()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(execute(ctx, args))
}

// isMPIExec says whether the command was started by a link that has the name of an MPI launcher.
func isMPIExec(path string) bool {
	name := filepath.Base(path)
	return name == "mpiexec" || name == "mpirun"
}

func execute(ctx context.Context, args []string) int {
	root := &cobra.Command{
		Use:           "sennit",
		Short:         "Sennit moves messages between processes, over shared memory and TCP",
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version(),
	}
	root.SetVersionTemplate("sennit {{.Version}}\n")
	root.SetArgs(args)
	// Whatever fails before a command's RunE, its PreRunE included, is a mistake in the arguments.
	started := false
	for _, build := range commands {
		command := build()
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

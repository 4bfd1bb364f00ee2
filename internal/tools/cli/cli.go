// Package cli holds what the sennit command and the benchmarks share: a main function, and output.
package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/base/safe"
)

// Main calls run with a context that SIGINT or SIGTERM ends. If run fails, Main prints the error after
// the command's name, and exits with status 1.
func Main(name string, run func(context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// Command returns a root command that takes only flags, and leaves it to [Main] to print errors.
func Command(name, summary string, run func(*cobra.Command) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: summary, Args: cobra.NoArgs, SilenceErrors: true, SilenceUsage: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE:              func(c *cobra.Command, _ []string) error { return run(c) },
	}
}

// WriteJSON writes v with indentation.
func WriteJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// WriteTable lines up the columns. flags are those of tabwriter.
func WriteTable(w io.Writer, flags uint, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', flags)
	for _, row := range rows {
		for i, cell := range row {
			fmt.Fprint(table, safe.Printable(cell))
			if i < len(row)-1 || flags&tabwriter.AlignRight != 0 {
				fmt.Fprint(table, "\t")
			}
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

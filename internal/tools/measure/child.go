package measure

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/sennit-go/sennit"
)

// A setup tells a child of [Local] or [Job] whom to dial, and what to do.
type setup struct {
	Config sennit.Config
	Addr   string

	// The rest is set only for a rank of a job.
	Job        string
	Rank, Size int
	Plan       Plan
}

// Child is the main function of the processes that [Local] and [Job] start.
func Child(ctx context.Context) error {
	var s setup
	ctx, err := ReadSetup(ctx, &s)
	if err != nil {
		return err
	}
	if s.Size > 0 {
		return s.runRank(ctx)
	}
	return s.runFollower(ctx)
}

// RunChild runs this program again, with args, until it exits or ctx ends. The setup goes as JSON to
// its standard input, where other users cannot read it. That input stays open, so its end tells the
// child that this process has gone. The error includes the child's standard error.
func RunChild(ctx context.Context, args []string, setup any, stdout io.Writer) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	child := exec.CommandContext(ctx, program, args...)
	child.Stdout, child.Stderr = stdout, &stderr
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for this process to handle
	stdin, err := child.StdinPipe()
	if err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	_ = json.NewEncoder(stdin).Encode(setup) // a child that gets none fails
	if err = child.Wait(); err != nil && stderr.Len() > 0 {
		return errors.Join(err, errors.New(string(bytes.TrimSpace(stderr.Bytes()))))
	}
	return err
}

// ReadSetup reads what [RunChild] was given. The context that it returns ends when the parent has gone.
func ReadSetup(ctx context.Context, setup any) (context.Context, error) {
	if err := json.NewDecoder(os.Stdin).Decode(setup); err != nil {
		return nil, fmt.Errorf("reading the first process's orders: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin) // an error is an end too
	}()
	return ctx, nil
}

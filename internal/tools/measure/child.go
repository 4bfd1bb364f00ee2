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
)

// RunChild runs this program again, with args, until it exits or ctx ends. The orders go as JSON to
// its standard input, where other users cannot read them. That stays open, as a lifeline whose end
// tells the child that this process has gone. The error includes what the child complained of.
func RunChild(ctx context.Context, args []string, orders any, stdout io.Writer) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	var complaint bytes.Buffer
	child := exec.CommandContext(ctx, program, args...)
	child.Stdout, child.Stderr = stdout, &complaint
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for this process to handle
	lifeline, err := child.StdinPipe()
	if err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	_ = json.NewEncoder(lifeline).Encode(orders) // a child that gets no orders fails
	if err = child.Wait(); err != nil && complaint.Len() > 0 {
		return errors.Join(err, errors.New(string(bytes.TrimSpace(complaint.Bytes()))))
	}
	return err
}

// takeOrders reads into o, and gives a context that ends when lifeline does.
func takeOrders(ctx context.Context, lifeline io.Reader, o any) (context.Context, context.CancelFunc, error) {
	if err := json.NewDecoder(lifeline).Decode(o); err != nil {
		return nil, nil, fmt.Errorf("reading the first process's orders: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, lifeline) // an error is an end too
		cancel()
	}()
	return ctx, cancel, nil
}

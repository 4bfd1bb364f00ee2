//go:build cgo && linux

package mpi

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/bindings/internal/mpi/native"
)

// exitTime bounds each of the things that an aborting process waits for.
const exitTime = 2 * time.Second

// Exit ends every rank with one status. Only this one prints the cause.
func Exit(exitStatus int32, cause *byte) {
	w := current.Load()
	if w == nil {
		flushAndSay("sennit mpi: " + textAt(cause) + "\n")
		os.Exit(int(exitStatus))
	}
	// If another rank has aborted, its going is probably what failed here, and its status stands.
	w.watch.job.Drain(forever)
	w.watch.exiting.Lock()
	w.watch.exit(exitStatus, fmt.Sprintf("sennit mpi: rank %d: %s\n", w.all.group.Rank(), textAt(cause)))
}

// exit writes before it tells the others, because a launcher kills all ranks once one has exited.
func (w *watch) exit(exitStatus int32, message string) {
	w.job.Launcher.Blame(w.job.Self.Rank)
	flushAndSay(message)
	ctx, cancel := context.WithTimeout(forever, exitTime)
	w.job.Abort(ctx, exitStatus)
	stopSpawned()
	// A PMI launcher would kill the others as they exit, and report that. It may, if one could not be told.
	if ctx.Err() == nil {
		w.job.Finish()
	}
	cancel()
	os.Exit(int(exitStatus))
}

// flushAndSay writes out the program's buffered output, unless another thread keeps a stream locked.
func flushAndSay(message string) {
	aside(native.Flush)
	aside(func() { _, _ = unix.Write(unix.Stderr, []byte(message)) }) // package os would raise SIGPIPE itself
}

// aside writes on one of Go's threads, which block SIGPIPE, as the launcher that reads may have died.
func aside(write func()) {
	written := make(chan struct{})
	go func() {
		write()
		close(written)
	}()
	select {
	case <-written:
	case <-time.After(exitTime):
	}
}

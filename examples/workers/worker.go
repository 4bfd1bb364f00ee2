package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
)

// work serves the coordinator until it leaves. It is the worker that dials, and the worker that
// is called.
func work(ctx context.Context, node *sennit.Node, addr string) error {
	fmt.Println(node.ID())
	server := call.NewServer(node, call.Config{})
	load.Handle(server, loadFile)
	if err := server.Start(); err != nil {
		return err
	}
	coordinator, err := node.Dial(ctx, addr)
	if err != nil {
		return err
	}
	if <-coordinator.Done(); !errors.Is(coordinator.Err(), sennit.ErrPeerClosed) {
		return coordinator.Err()
	}
	return server.Shutdown(ctx)
}

func loadFile(ctx context.Context, path string) (_ loaded, err error) {
	fmt.Printf("loading %q\n", filepath.Base(path))
	from, err := os.Open(path)
	if err != nil {
		return loaded{}, err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	to, err := os.CreateTemp("", "workers-")
	if err != nil {
		return loaded{}, err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	if err := os.Remove(to.Name()); err != nil { // now, so that a killed worker leaves nothing
		return loaded{}, err
	}

	sum, total := sha256.New(), int64(0)
	for ctx.Err() == nil {
		n, err := io.CopyN(io.MultiWriter(to, sum), from, 1<<20)
		if total += n; err == io.EOF {
			return loaded{Bytes: total, SHA256: hex.EncodeToString(sum.Sum(nil))}, to.Sync()
		}
		if err = errors.Join(err, to.Sync()); err != nil {
			return loaded{}, err
		}
	}
	return loaded{}, context.Cause(ctx)
}

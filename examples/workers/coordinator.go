package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
)

func coordinate(ctx context.Context, node *sennit.Node, directory string) error {
	paths, err := list(directory)
	if err != nil {
		return err
	}
	todo, results := make(chan string, len(paths)), make(chan error, len(paths))
	for _, path := range paths {
		todo <- path
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := node.Watch(ctx)
	fmt.Println(node.Addr())
	go func() {
		for event := range events {
			fmt.Printf("worker %v is %v\n", event.Peer.ID(), event.Health)
			if event.Arrived {
				go feed(ctx, call.NewClient(node, event.Peer), todo, results)
			}
		}
	}()

	var failures []error
	for range paths {
		failures = append(failures, <-results)
	}
	return errors.Join(failures...)
}

// feed gives one worker a file at a time, for as long as it is there.
func feed(ctx context.Context, worker *call.Client, todo chan string, results chan<- error) {
	for {
		select {
		case <-ctx.Done():
			return
		case path := <-todo:
			file, err := load.Call(ctx, worker, path)
			if errors.Is(err, sennit.ErrPeerLost) || errors.Is(err, sennit.ErrPeerClosed) {
				// A call is never repeated for us. We know that loading twice does no harm.
				fmt.Printf("%q goes to another worker: %v\n", filepath.Base(path), err)
				todo <- path
				return
			}
			if err == nil {
				fmt.Printf("%q loaded by %v: %d bytes, sum %q\n", filepath.Base(path), worker.Peer().ID(), file.Bytes, file.SHA256)
			}
			results <- err
		}
	}
}

func list(directory string) (paths []string, err error) {
	if directory, err = filepath.Abs(directory); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		if !entry.IsDir() {
			paths = append(paths, filepath.Join(directory, entry.Name()))
		}
	}
	return paths, err
}

package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"

	"github.com/sennit-go/sennit/internal/tools/measure"
)

// serverCommand is the argument that makes this program the server.
const serverCommand = "server"

func transports() []string {
	if runtime.GOOS == "linux" {
		return []string{"shm", "tcp"}
	}
	return []string{"tcp"}
}

// serve prints its addresses, and serves until its parent has gone.
func serve() error {
	var secret string
	parent, err := measure.ReadSetup(context.Background(), &secret)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = newGRPCServer().Serve(listener) }()
	addrs := map[string]string{"grpc": listener.Addr().String()}
	for _, transport := range transports() {
		if addrs[transport], err = serveSennit(transport, secret); err != nil {
			return err
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(addrs); err != nil {
		return err
	}
	<-parent.Done()
	return nil
}

// withServer starts the server, calls use with a connection of each kind, gRPC first, and then ends it.
func withServer(use func([]contender) error) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	defer serving.Wait()
	defer cancel()
	secret := rand.Text()
	output, stdout := io.Pipe()
	serving.Go(func() {
		if err := measure.RunChild(ctx, []string{serverCommand}, secret, stdout); err != nil && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "the server failed:", err)
		}
		_ = stdout.Close() // always nil
	})
	var addrs map[string]string
	if err := json.NewDecoder(output).Decode(&addrs); err != nil {
		return fmt.Errorf("reading the server's addresses: %w", err)
	}
	_ = output.Close() // always nil
	var all []contender
	for _, transport := range append([]string{"grpc"}, transports()...) {
		var c contender
		if transport == "grpc" {
			c, err = dialGRPC(addrs[transport])
		} else {
			c, err = dialSennit(ctx, transport, secret, addrs[transport])
		}
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.close()) }()
		all = append(all, c)
	}
	return use(all)
}

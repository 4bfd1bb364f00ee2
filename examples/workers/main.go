// Workers is a coordinator that hands out a directory's files, and workers that load them: each
// file is read, summed, and copied to disk with a sync after every block.
//
//	workers coordinate DIRECTORY   # prints its address
//	workers work ADDRESS           # as many as you like, at any time
//
// No call has a timeout. A worker that is slow, or frozen with kill -STOP, keeps its file.
// The file of one that is killed goes to another.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
)

type loaded struct {
	Bytes  int64
	SHA256 string
}

// load takes a path, which must lead to the same file on every host.
var load = call.Method[string, loaded]{Name: "load"}

func main() {
	listen := flag.String("listen", "127.0.0.1:0", "where to listen; use :0 across hosts")
	flag.Parse()
	roles := map[string]func(context.Context, *sennit.Node, string) error{"coordinate": coordinate, "work": work}
	role := roles[flag.Arg(0)]
	if role == nil || flag.NArg() != 2 {
		fmt.Fprintln(os.Stderr, "usage: workers [-listen HOST:PORT] coordinate DIRECTORY | work ADDRESS")
		os.Exit(2)
	}
	node, err := sennit.New(sennit.Config{Listen: *listen})
	if err == nil {
		err = errors.Join(role(context.Background(), node, flag.Arg(1)), leave(node))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "workers:", err)
		os.Exit(1)
	}
}

func leave(node *sennit.Node) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	err := node.Close(ctx)
	if errors.Is(err, sennit.ErrPeerLost) {
		return nil // what a dead worker never got has gone to another
	}
	return err
}

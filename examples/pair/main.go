// Pair starts a second process, which sends one message and leaves at once.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/sennit-go/sennit"
)

const greeting sennit.Tag = 1

func main() {
	ctx := context.Background()
	node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0"})
	check(err)

	if len(os.Args) > 1 { // the second process
		peer, err := node.Dial(ctx, os.Args[1])
		check(err)
		check(peer.Send(ctx, greeting, []byte("hello")))
		check(node.Close(ctx)) // nil means that the other process holds the message
		return
	}

	check(exec.Command(os.Args[0], node.Addr()).Run()) // it has exited before we receive
	buf := make([]byte, 64)
	info, err := node.Recv(ctx, greeting, buf)
	check(err)
	fmt.Printf("%s over %s\n", buf[:info.Len], info.Peer.Stats().Transport)
	check(node.Close(ctx))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

package sennit_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"

	"github.com/sennit-go/sennit"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Two nodes are usually two processes. One user's need no Secret, on one host or a shared home.
func Example() {
	const greeting sennit.Tag = 1
	ctx := context.Background()

	server, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: sharedSecret})
	check(err)
	client, err := sennit.New(sennit.Config{Secret: sharedSecret})
	check(err)

	peer, err := client.Dial(ctx, server.Addr())
	check(err)
	check(peer.Send(ctx, greeting, []byte("hello")))
	check(client.Close(ctx)) // nil means that the other process holds the message

	buf := make([]byte, 64)
	info, err := server.Recv(ctx, greeting, buf)
	check(err)
	fmt.Printf("%s\n", buf[:info.Len])

	_, err = info.Peer.Recv(ctx, greeting, buf)
	fmt.Println(errors.Is(err, sennit.ErrPeerClosed), info.Peer.Health())
	check(server.Close(ctx))
	// Output:
	// hello
	// true closed
}

// dialSelf gives a node and its connection to itself, which is all that most examples need.
func dialSelf(ctx context.Context) (*sennit.Node, *sennit.Peer) {
	node, err := sennit.New(sennit.Config{Secret: sharedSecret})
	check(err)
	peer, err := node.Dial(ctx, node.Addr())
	check(err)
	return node, peer
}

// A large send waits for its receive, so an exchange starts both before it waits for either.
func ExampleWaitAll() {
	ctx := context.Background()
	node, peer := dialSelf(ctx)

	out, in := make([]byte, 1<<20), make([]byte, 1<<20)
	copy(out, "halo")
	check(sennit.WaitAll(ctx, []sennit.Request{peer.StartSend(7, out), peer.StartRecv(7, in)}))
	fmt.Printf("%s\n", in[:4])
	check(node.Close(ctx))
	// Output: halo
}

// A library keeps to a space of its own. Here the high bits of a tag say what a message is.
func ExampleSpace_RecvNew() {
	const result, jobBits sennit.Tag = 1 << 32, 1<<32 - 1
	ctx := context.Background()
	node, peer := dialSelf(ctx)

	space := node.Space("example.com/scheduler")
	check(space.SendParts(ctx, peer, result|42, []byte("head, "), []byte("body")))

	body, info, err := space.RecvNew(ctx, sennit.Match{Tag: result, Ignore: jobBits}, 1<<20)
	check(err)
	fmt.Printf("job %d: %s\n", info.Tag&jobBits, body)
	check(space.Close(ctx))
	check(node.Close(ctx))
	// Output: job 42: head, body
}

// A message that does not fit stays receivable.
func ExampleTruncatedError() {
	ctx := context.Background()
	node, peer := dialSelf(ctx)
	check(peer.Send(ctx, 1, []byte("longer than expected")))

	buf := make([]byte, 8)
	_, err := peer.Recv(ctx, 1, buf)
	if truncated, ok := errors.AsType[*sennit.TruncatedError](err); ok {
		fmt.Println(err)
		buf = make([]byte, truncated.MessageBytes)
		_, err = peer.Recv(ctx, 1, buf)
	}
	check(err)
	fmt.Printf("%s\n", buf)
	check(node.Close(ctx))
	// Output:
	// a message of 20 bytes does not fit a buffer of 8
	// longer than expected
}

// One goroutine serves many requests. An event loop would wait for FD, and call Poll.
func ExampleQueue() {
	ctx := context.Background()
	node, peer := dialSelf(ctx)
	queue, err := node.NewQueue()
	check(err)
	defer queue.Close()

	var bufs [2][16]byte
	for i := range bufs {
		check(queue.Add(peer.StartRecv(sennit.Tag(i), bufs[i][:]), uint64(i)))
	}
	check(peer.Send(ctx, 1, []byte("early")))
	check(peer.Send(ctx, 0, []byte("late")))

	results := make([]sennit.Completion, 8)
	for left := len(bufs); left > 0; {
		n, err := queue.Wait(ctx, results)
		check(err)
		for _, result := range results[:n] {
			check(result.Err)
			fmt.Printf("%d: %s\n", result.Token, bufs[result.Token][:result.Info.Len])
		}
		left -= n
	}
	check(node.Close(ctx))
	// Output:
	// 1: early
	// 0: late
}

func ExampleNode_Watch() {
	ctx := context.Background()
	node, _ := dialSelf(ctx)
	events := node.Watch(ctx)
	check(node.Close(ctx))

	for event := range events {
		fmt.Println(event.Health, event.Arrived)
	}
	// Output:
	// alive true
	// closed false
}

// With no Secret, nodes use the one in the user's configuration directory.
var sharedSecret = rand.Text()

package call_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// One node calls itself here. Two processes do the same with each other's address.
func Example() {
	ctx := context.Background()
	node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: sharedSecret})
	check(err)

	server := call.NewServer(node, call.Config{})
	server.Handle("shout", func(_ context.Context, request []byte) ([]byte, error) {
		return bytes.ToUpper(request), nil
	})
	check(server.Start())

	peer, err := node.Dial(ctx, node.Addr())
	check(err)
	client := call.NewClient(node, peer)
	reply, err := client.Call(ctx, "shout", []byte("hello"))
	check(err)
	fmt.Println(string(reply))

	_, err = client.Call(ctx, "whisper", nil)
	fmt.Println(errors.Is(err, call.ErrUnknown))

	check(server.Shutdown(ctx))
	check(node.Close(ctx))
	// Output:
	// HELLO
	// true
}

// An actor: its state needs no lock, and a call sees the one-way messages sent before it.
func ExampleMethod() {
	ctx := context.Background()
	node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: sharedSecret})
	check(err)

	add := call.Method[int, int]{Name: "add"}

	server, total := call.NewServer(node, call.Config{}), 0
	add.Handle(server, func(_ context.Context, n int) (int, error) {
		total += n
		return total, nil
	}, call.Serial())
	check(server.Start())

	peer, err := node.Dial(ctx, node.Addr())
	check(err)
	client := call.NewClient(node, peer)
	check(add.Notify(ctx, client, 1))
	check(add.Notify(ctx, client, 2))
	sum, err := add.Call(ctx, client, 3)
	check(err)
	fmt.Println(sum)

	check(client.Flush(ctx))
	check(server.Shutdown(ctx))
	check(node.Close(ctx))
	// Output: 6
}

// With no Secret, nodes use the one in the user's configuration directory.
var sharedSecret = rand.Text()

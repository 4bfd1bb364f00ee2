package stream_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/stream"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	server := must(sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: sharedSecret}))
	client := must(sennit.New(sennit.Config{Secret: sharedSecret}))
	listener := must(stream.Listen(server, "files"))

	out := must(stream.Open(ctx, client, must(client.Dial(ctx, server.Addr())), "files"))
	check(out.Write(ctx, []byte("notes.txt"), []byte("hello")))
	check(out.Close(ctx)) // nil: the other process holds the message
	check(client.Close(ctx))

	in := must(listener.Accept(ctx))
	fmt.Printf("%q\n", must(in.Read(ctx)))
	_, err := in.Read(ctx)
	fmt.Println(err)
	check(in.Close(ctx))
	check(server.Close(ctx))
	// Output:
	// ["notes.txt" "hello"]
	// EOF
}

func ExampleDialer() {
	ctx := context.Background()
	server := must(sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: sharedSecret}))
	client := must(sennit.New(sennit.Config{Secret: sharedSecret}))

	listener := must(stream.Listen(server, "http")).Net()
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "hello over Sennit")
		}))
	}()

	web := http.Client{Transport: &http.Transport{DialContext: stream.Dialer{Node: client, Name: "http"}.DialContext}}
	response := must(web.Get("http://" + server.HostPort()))
	fmt.Printf("%s\n", must(io.ReadAll(response.Body)))
	check(response.Body.Close())
	check(client.Close(ctx))
	check(server.Close(ctx))
	// Output: hello over Sennit
}

// With no Secret, nodes use the one in the user's configuration directory.
var sharedSecret = rand.Text()

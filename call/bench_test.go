package call_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

const childVariable = "CALL_TEST_SERVER"

func TestMain(m *testing.M) {
	if transport := os.Getenv(childVariable); transport != "" {
		if err := serveChild(transport); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

func config(transport string) sennit.Config {
	return sennit.Config{Listen: "127.0.0.1:0", Secret: testkit.Secret, Transports: transport}
}

func echo(_ context.Context, request []byte) ([]byte, error) { return request, nil }

// serveChild prints its address, and serves until its input ends.
func serveChild(transport string) error {
	node, err := sennit.New(config(transport))
	if err != nil {
		return err
	}
	server := call.NewServer(node, call.Config{})
	server.Handle("echo", echo)
	if err := server.Start(); err != nil {
		return err
	}
	fmt.Println(node.Addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return errors.Join(err, server.Shutdown(ctx), node.Close(ctx))
}

// startChild gives a client of a server in another process.
func startChild(t testing.TB, transport string) (*call.Client, *os.Process) {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+transport), os.Stderr
	_, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	addr, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	node := newNode(t, config(transport))
	peer, err := node.Dial(bounded(t), strings.TrimSpace(addr))
	must(t, err)
	return call.NewClient(node, peer), cmd.Process
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, transport := range transports {
		for _, size := range []int{16, 1 << 20} {
			b.Run(fmt.Sprintf("%s/%d", transport, size), func(b *testing.B) {
				client, _ := startChild(b, transport)
				request := make([]byte, size)
				b.ReportAllocs()
				for b.Loop() {
					if reply, err := client.Call(b.Context(), "echo", request); err != nil || len(reply) != size {
						b.Fatal(len(reply), err)
					}
				}
			})
		}
	}
}

func BenchmarkRoundTripWithDeadline(b *testing.B) {
	for _, transport := range transports {
		b.Run(transport, func(b *testing.B) {
			client, _ := startChild(b, transport)
			ctx, request := bounded(b), make([]byte, 16)
			for b.Loop() {
				if _, err := client.Call(ctx, "echo", request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkNotify(b *testing.B) {
	for _, transport := range transports {
		b.Run(transport, func(b *testing.B) {
			client, _ := startChild(b, transport)
			request := make([]byte, 16)
			for b.Loop() {
				if err := client.Notify(b.Context(), "echo", request); err != nil {
					b.Fatal(err)
				}
			}
			must(b, client.Flush(b.Context()))
		})
	}
}

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/stream"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, serverCommand) {
		main()
		return
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// overSennit connects a gRPC client and server through two new nodes, and gives the client's.
func overSennit(ctx context.Context, t *testing.T, transport string) (*grpc.ClientConn, *sennit.Node) {
	var nodes [2]*sennit.Node
	for i := range nodes {
		node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Transports: transport, Secret: testkit.Secret})
		check(t, err)
		t.Cleanup(func() { _ = node.Close(ctx) })
		nodes[i] = node
	}
	listener, err := stream.Listen(nodes[0], "grpc")
	check(t, err)
	server := newGRPCServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener.Net()) }()

	conn, err := newGRPCClient(nodes[0].HostPort(), grpc.WithContextDialer(stream.Dialer{Node: nodes[1], Name: "grpc"}.Dial))
	check(t, err)
	t.Cleanup(func() {
		check(t, conn.Close())
		server.GracefulStop()
		check(t, <-served)
	})
	return conn, nodes[1]
}

// chat keeps one call's messages flowing both ways, and checks each echo, until enough says so.
func chat(ctx context.Context, t *testing.T, conn *grpc.ClientConn, enough func(sent int) bool) {
	s, err := conn.NewStream(ctx, &chatDesc, "/Bench/Chat", raw)
	check(t, err)
	message := func(i int) []byte {
		b := make([]byte, []int{0, 100, 50_000, 1 << 20}[i%4])
		_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8), byte(i >> 16)}).Read(b)
		return b
	}
	total := make(chan int, 1)
	go func() {
		sent := 0
		for ; !enough(sent) && s.SendMsg(message(sent)) == nil; sent++ {
		}
		_ = s.CloseSend() // RecvMsg gives any failure
		total <- sent
	}()
	for i := 0; ; i++ {
		var echo []byte
		if err := s.RecvMsg(&echo); err == io.EOF {
			if sent := <-total; i != sent {
				t.Fatalf("%d echoes of %d messages", i, sent)
			}
			return
		} else if check(t, err); !bytes.Equal(echo, message(i)) {
			t.Fatalf("echo %d differs", i)
		}
	}
}

func TestGRPCOverStreams(t *testing.T) {
	for _, transport := range transports() {
		t.Run(transport, func(t *testing.T) {
			ctx := patient(t)
			conn, node := overSennit(ctx, t, transport)
			status, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
			if check(t, err); status.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
				t.Errorf("the health service says %v", status)
			}
			chat(ctx, t, conn, func(sent int) bool { return sent == 40 })
			if stats := node.Peers()[0].Stats(); stats.Transport != transport || stats.BytesSent < 10<<20 {
				t.Errorf("the calls went another way: %+v", stats)
			}
		})
	}
}

func TestBenchmarkReportsEveryContender(t *testing.T) {
	var out bytes.Buffer
	check(t, compare([]string{"--rounds", "2", "--time", "5ms", "--json"}, &out))
	var rows []row
	check(t, json.Unmarshal(out.Bytes(), &rows))
	if want := len(works) * (1 + len(transports())); len(rows) != want {
		t.Fatalf("%d rows, want %d: %s", len(rows), want, &out)
	}
	for _, r := range rows {
		if len(r.Rounds) != 2 || r.Median <= 0 || r.Ratio <= 0 {
			t.Errorf("%+v", r)
		}
	}
}

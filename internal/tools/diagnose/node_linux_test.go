package diagnose_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// mine contacts no other process.
var mine = diagnose.Query{PIDs: []int{os.Getpid()}, Timeout: time.Minute}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newNode(t *testing.T) *sennit.Node {
	node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: testkit.Secret})
	must(t, err)
	t.Cleanup(func() { _ = node.Close(t.Context()) }) // the context has ended, so it does not wait
	return node
}

func newPair(t *testing.T) (*sennit.Node, *sennit.Peer) {
	node := newNode(t)
	peer, err := node.Dial(t.Context(), newNode(t).Addr())
	must(t, err)
	return node, peer
}

func await(t *testing.T, id sennit.ID, wanted func(inspect.Node) bool) inspect.Node {
	t.Helper()
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		nodes, err := mine.Sample(t.Context(), nil)
		must(t, err)
		if i := slices.IndexFunc(nodes, func(n inspect.Node) bool { return n.ID == id }); i >= 0 && wanted(nodes[i]) {
			return nodes[i]
		} else if time.Since(began) > time.Minute {
			t.Fatalf("looking for %v in %+v", id, nodes)
		}
	}
}

func awaitOperations(t *testing.T, node *sennit.Node, want ...string) {
	t.Helper()
	await(t, node.ID(), func(n inspect.Node) bool {
		var got []string
		for _, op := range n.Operations {
			got = append(got, fmt.Sprintf("%s %s %d %d %v", op.Kind, op.State, op.Tag, op.Bytes, op.Awaited))
		}
		slices.Sort(got)
		return slices.Equal(got, want) && n.OperationsOmitted == 0
	})
}

func TestOperationsAreListedEvenWhileCloseWaits(t *testing.T) {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	node, peer := newPair(t)
	peer.StartSend(1, make([]byte, 1<<20))
	receive := peer.StartRecv(2, make([]byte, 5))
	calls.Go(func() { _ = peer.Flush(ctx) })
	calls.Go(func() { _, _ = node.Recv(ctx, 3, nil) })
	awaitOperations(t, node, "flush waiting 0 0 true", "receive posted 2 5 false", "receive posted 3 0 true", "send announced 1 1048576 false")
	_, _ = receive.Abandon()
	calls.Go(func() { _ = node.Close(ctx) })
	for peer.Send(ctx, 4, nil) == nil { // until Close has begun
		time.Sleep(time.Millisecond)
	}
	await(t, node.ID(), func(n inspect.Node) bool {
		return slices.ContainsFunc(n.Operations, func(op inspect.Operation) bool { return op.Kind == "send" && op.Tag == 1 })
	})
}

func TestAwaitedAndOldOperationsAreTheLastToBeLeftOut(t *testing.T) {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	const old, awaited, young = 1 << 20, 1 << 21, 5 * inspect.MostOperations
	node, peer := newPair(t)
	peer.StartRecv(old, nil)
	await(t, node.ID(), func(inspect.Node) bool { // until the node's coarse clock has moved on
		probe := peer.StartRecv(0, nil)
		ops := await(t, node.ID(), func(inspect.Node) bool { return true }).Operations
		_, _ = probe.Abandon()
		return ops[0].Tag == old
	})
	for tag := range sennit.Tag(young) {
		peer.StartRecv(tag, nil)
	}
	calls.Go(func() { _, _ = peer.Recv(ctx, awaited, nil) })
	n := await(t, node.ID(), func(n inspect.Node) bool { return n.Operations[0].Tag == awaited && n.Operations[0].Awaited })
	if n.Operations[1].Tag != old || len(n.Operations) != inspect.MostOperations || n.OperationsOmitted != young+2-inspect.MostOperations {
		t.Errorf("%d operations and %d omitted, starting with %+v", len(n.Operations), n.OperationsOmitted, n.Operations[:2])
	}
}

func socketName(id sennit.ID) string {
	return fmt.Sprintf("@sennit-status/%d/%d/%x", os.Geteuid(), os.Getpid(), id[:])
}

func TestCloseEndsClientsThatDoNotReadAndLeavesNoSocket(t *testing.T) {
	node := newNode(t)
	space := node.Space(strings.Repeat("long", 60)) // so that an answer does not fit in a socket
	for tag := range sennit.Tag(inspect.MostOperations) {
		space.StartRecv(sennit.Match{Tag: tag}, nil)
	}
	for i := range 10 {
		conn, err := net.Dial("unix", socketName(node.ID()))
		must(t, err)
		defer func() { must(t, conn.Close()) }()
		if i == 0 {
			_, err = conn.Read(make([]byte, 1))
			must(t, err)
		}
	}
	must(t, node.Close(t.Context()))
	goleak.VerifyNone(t)
	if table, err := os.ReadFile("/proc/net/unix"); err != nil || strings.Contains(string(table), socketName(node.ID())) {
		t.Errorf("the socket is still there, or %v", err)
	}
}

func TestLookingWhileNodesClose(t *testing.T) {
	for range 20 {
		node, _ := newPair(t)
		closed := make(chan error)
		go func() { closed <- node.Close(t.Context()) }()
		_, err := mine.Sample(t.Context(), nil)
		must(t, errors.Join(err, <-closed))
	}
	if nodes, err := mine.Sample(t.Context(), nil); len(nodes) != 20 {
		t.Errorf("%d nodes, %v", len(nodes), err)
	}
}

func TestANodeThatDoesNotAnswerIsSilent(t *testing.T) {
	listener, err := net.Listen("unix", socketName(sennit.ID{1}))
	must(t, err)
	defer func() { must(t, listener.Close()) }()
	hasty := mine
	hasty.Timeout = 50 * time.Millisecond
	nodes, err := hasty.Measure(t.Context(), time.Hour) // with no node to give rates, it takes no second sample
	if text := diagnose.NewView(nodes).Text(); err != nil || !strings.Contains(text, "SILENT: no answer in 50ms") {
		t.Error(text, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	hasty.Timeout = time.Hour
	if _, err := hasty.Sample(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

func TestANodeThatAnswersOnlyOnceKeepsThatReport(t *testing.T) {
	listener, err := net.Listen("unix", socketName(sennit.ID{1}))
	must(t, err)
	defer func() { must(t, listener.Close()) }()
	answered := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			_, err = fmt.Fprintln(conn, `{"listen": "once"}`)
			err = errors.Join(err, conn.Close())
		}
		answered <- err
	}()
	query := mine
	query.Timeout = 8 * time.Second // of which the second sample waits a quarter
	nodes, err := query.Measure(t.Context(), time.Millisecond)
	must(t, errors.Join(err, <-answered))
	if len(nodes) != 1 || nodes[0].State != inspect.Running || nodes[0].Listen != "once" || nodes[0].Rates != nil {
		t.Errorf("%+v", nodes)
	}
}

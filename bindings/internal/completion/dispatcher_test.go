package completion

import (
	"crypto/rand"
	"errors"
	"os"
	"runtime"
	"testing"

	"github.com/sennit-go/sennit"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setUp gives a node, its connection to itself, and its dispatcher.
func setUp(t *testing.T) (*sennit.Node, *sennit.Peer, *Dispatcher) {
	node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: rand.Text()})
	must(t, err)
	self, err := node.Dial(t.Context(), node.Addr())
	must(t, err)
	t.Cleanup(func() {
		self.Abort()
		_ = node.Close(t.Context()) // the context has ended, and the tests have checked what was sent
	})
	return node, self, New(node)
}

func addRecv(t *testing.T, d *Dispatcher, from *sennit.Peer, tag sennit.Tag) (sennit.Request, <-chan error) {
	t.Helper()
	request, result := from.StartRecv(tag, nil), make(chan error, 1)
	d.Add(request, func(info sennit.Info, err error) {
		if err == nil && info.Tag != tag {
			t.Errorf("the callback for tag %d got tag %d", tag, info.Tag)
		}
		result <- err
	})
	return request, result
}

func TestManyRequestsShareOneGoroutine(t *testing.T) {
	_, self, d := setUp(t)
	before := runtime.NumGoroutine()
	results := make([]<-chan error, 1000)
	for tag := range results {
		_, results[tag] = addRecv(t, d, self, sennit.Tag(tag))
	}
	if more := runtime.NumGoroutine() - before; more > 10 {
		t.Errorf("%d requests took %d goroutines", len(results), more)
	}
	for tag, result := range results {
		must(t, self.Send(t.Context(), sennit.Tag(tag), nil))
		must(t, <-result)
	}
}

func TestAnAbandonedRequestGetsItsCallback(t *testing.T) {
	_, self, d := setUp(t)
	for range 100 { // the goroutine ends and starts again
		request, result := addRecv(t, d, self, 1)
		_, _ = request.Abandon()
		if err := <-result; !errors.Is(err, sennit.ErrCanceled) {
			t.Fatalf("got %v, want ErrCanceled", err)
		}
	}
}

func TestClosingTheNodeLosesNoResult(t *testing.T) {
	node, self, d := setUp(t)
	_, result := addRecv(t, d, self, 1)
	must(t, node.Close(t.Context()))
	if err := <-result; !errors.Is(err, sennit.ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
	_, result = addRecv(t, d, self, 2)
	if err := <-result; !errors.Is(err, sennit.ErrClosed) {
		t.Errorf("after the close, got %v, want ErrClosed", err)
	}
}

func TestASpentRequestGetsItsCallback(t *testing.T) {
	_, self, d := setUp(t)
	request, result := self.StartRecv(1, nil), make(chan error)
	_, _ = request.Abandon()
	d.Add(request, func(_ sennit.Info, err error) { result <- err })
	if err := <-result; !errors.Is(err, sennit.ErrSpent) {
		t.Errorf("got %v, want ErrSpent", err)
	}
}

func TestADispatcherHoldsNoDescriptor(t *testing.T) {
	node, self, _ := setUp(t)
	descriptors := func() int {
		open, err := os.ReadDir("/dev/fd")
		must(t, err)
		return len(open)
	}
	before := descriptors()
	for range 100 {
		addRecv(t, New(node), self, 1)
	}
	if more := descriptors() - before; more >= 100 {
		t.Errorf("100 dispatchers took %d descriptors", more)
	}
}

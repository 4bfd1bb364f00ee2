package rdma_test

import (
	"bytes"
	"context"
	"os"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/rdma"
)

func loaded(t *testing.T) bool {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Contains(maps, []byte("libibverbs"))
}

// transport connects two nodes, and gives what they use.
func transport(t *testing.T, transports string) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var nodes [2]*sennit.Node
	for i := range nodes {
		node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: testkit.Secret, Transports: transports})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = node.Close(ctx) }() // it has sent nothing
		nodes[i] = node
	}
	peer, err := nodes[0].Dial(ctx, nodes[1].Addr())
	if err != nil {
		t.Fatal(err)
	}
	return peer.Stats().Transport
}

func TestTheLibraryIsLoadedOnlyForAPeerThatMayUseIt(t *testing.T) {
	testkit.UnsetVariables()
	before := loaded(t) // if the test is repeated
	if near, far := transport(t, "shm,rdma"), transport(t, "tcp"); near != "shm" || far != "tcp" || loaded(t) != before {
		t.Errorf("the nodes used %s and %s, and loaded is %v", near, far, loaded(t))
	}
	if err := rdma.Check(); err != nil && transport(t, "rdma") != "tcp" {
		t.Errorf("the nodes did not fall back on TCP, though %v", err)
	}
}

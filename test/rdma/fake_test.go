//go:build !softroce

package rdma

import (
	"bytes"
	"strings"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/testing/fakenic"
)

// A host has two devices, which all the nodes of a test use.
type host struct{ *fakenic.Host }

func newHost(*testing.T) host { return host{fakenic.New().NewHost(2)} }

func (h host) driver() nic.Driver                          { return h.Host }
func (h host) setDown(_ *testing.T, device int, down bool) { h.SetDown(device, down) }

func (h host) withLockLimit(_ *testing.T, bytes int, test func()) {
	h.SetLockLimit(bytes, false)
	test()
}

func TestAProgramWithoutThePackageIsToldToImportIt(t *testing.T) {
	if _, err := sennit.New(config("rdma")); err == nil || !strings.Contains(err.Error(), `import "github.com/sennit-go/sennit/rdma"`) {
		t.Errorf("naming rdma gave %v", err)
	}
	plain := config("")
	plain.Encrypt = "never"
	node, err := sennit.New(plain)
	must(t, err)
	must(t, node.Close(deadline(t)))
}

// The hub's device has its fewest slots, and room for 128 peers. The fake panics if a queue overflows.
func TestMorePeersThanADeviceHasRoomFor(t *testing.T) {
	const peers, room, size = 136, 128, 60 << 10
	fabric, ctx := fakenic.New(), deadline(t)
	small := func() *end {
		h := host{fabric.NewHost(1)}
		h.SetLockLimit(800<<10, false)
		return start(t, h, config("rdma"))
	}
	hub, overRDMA := small(), 0
	var ends [][2]*sennit.Peer
	for range peers {
		other := small()
		if connect(t, other, hub); hub.peer.Stats().Transport == "rdma" {
			overRDMA++
		}
		ends = append(ends, [2]*sennit.Peer{other.peer, hub.peer})
	}
	if overRDMA != room {
		t.Errorf("%d peers use RDMA", overRDMA)
	}
	fabric.Pause(true) // so that they all post as much as they may
	var requests []sennit.Request
	var got [][]byte
	for _, pair := range ends {
		for i, peer := range pair {
			for _, size := range []int{size, 2 * size} {
				buf := make([]byte, size)
				requests = append(requests, pair[1-i].StartRecv(1, buf), peer.StartSend(1, payload(len(got), size)))
				got = append(got, buf)
			}
		}
	}
	fabric.Pause(false)
	must(t, sennit.WaitAll(ctx, requests))
	for number, buf := range got {
		if !bytes.Equal(buf, payload(number, len(buf))) {
			t.Fatalf("message %d is wrong", number)
		}
	}
}

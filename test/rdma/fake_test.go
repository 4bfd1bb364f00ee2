//go:build !softroce

package rdma

import (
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

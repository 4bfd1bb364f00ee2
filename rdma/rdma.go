// Package rdma lets a program's nodes carry data over InfiniBand and RoCE. Import it for its effect:
//
//	import _ "github.com/sennit-go/sennit/rdma"
//
// RDMA is not encrypted. So a node uses it only if SENNIT_TRANSPORTS or Config.Transports names "rdma", or
// if neither is set and SENNIT_ENCRYPT or Config.Encrypt is "never". It chooses its devices, ports and
// addresses itself, and uses TCP with any peer that RDMA does not reach.
//
// The package loads libibverbs when a node first needs it, so nothing of that is needed to build. It does need
// cgo and Linux: without those it still builds, and [Check] says why it is of no use.
package rdma

import (
	"github.com/sennit-go/sennit/internal/links/rdma"
	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/links/rdma/verbs"
)

func init() { nic.System = verbs.Driver{} }

// Check opens and closes the host's RDMA devices. It returns nil if a node could use at least one, and
// otherwise says why not. It does not look at the settings, or show that any peer can be reached.
func Check() error {
	_, _, err := rdma.Survey(nic.System)
	return err
}

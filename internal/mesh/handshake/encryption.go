package handshake

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/links/tcp"
)

// A loopbackToken names a connection that does not leave its host. It is zero for any other.
//
// Two ends have the same token only if they share a kernel and a network namespace, and see the same
// pair of addresses, which they do not through a tunnel or a proxy. The proofs cover both tokens.
type loopbackToken [16]byte

// kernel names this boot and network namespace. It is empty where /proc cannot tell.
var kernel = sync.OnceValue(func() string {
	network, err := os.Readlink("/proc/self/ns/net")
	if err != nil || process.Boot() == "" {
		return ""
	}
	return process.Boot() + network
})

func tokenOf(dialler, acceptor net.Addr) loopbackToken {
	from, to := tcp.AddrPort(dialler), tcp.AddrPort(acceptor)
	if kernel() == "" || !from.IsValid() || from.Addr() != to.Addr() && !to.Addr().IsLoopback() {
		return loopbackToken{}
	}
	sum := sha256.Sum256(fmt.Append(nil, kernel(), from, to))
	return loopbackToken(sum[:])
}

// encrypts says whether a TCP link between nodes that have no certificates is encrypted. Both work
// out the same answer.
func encrypts(ours, theirs *hello) (bool, error) {
	loopback := ours.token() != loopbackToken{} && ours.token() == theirs.token()
	switch {
	case ours.has(flagNever) && theirs.has(flagNever), loopback && !ours.has(flagAlways) && !theirs.has(flagAlways):
		return false, nil
	case ours.has(flagNever):
		return false, Reject("the other node requires encryption on this link, and this one has SENNIT_ENCRYPT=never")
	case theirs.has(flagNever):
		return false, Reject("this node requires encryption on this link, and the other has SENNIT_ENCRYPT=never")
	}
	return true, nil
}

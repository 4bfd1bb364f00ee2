package sim

import (
	"sync"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// The second dial starts at each stage of the first. Only the loopback address is bad.
func TestCrossedDialsBlameNoAddress(t *testing.T) {
	for seed := range uint64(60) {
		bubble(t, seed, func(t *testing.T) {
			net := simnet.New(simnet.Config{Seed: seed, Trace: printer()})
			defer net.Close()
			lan := net.LAN(100*time.Microsecond, 1e9)
			var nodes []*sennit.Node
			for _, name := range []string{"a", "b"} {
				nodes = append(nodes, must(net.Host(name, lan).Start().Node(sennit.Config{Listen: listenAt})))
			}
			var dials sync.WaitGroup
			for i, node := range nodes {
				dials.Go(func() {
					time.Sleep(time.Duration(i) * time.Duration(seed) * 20 * time.Microsecond)
					for _, attempt := range must(node.Dial(t.Context(), nodes[1-i].Addr())).Stats().Tried {
						if attempt.Err != nil && attempt.Addr != "127.0.0.1"+listenAt {
							t.Errorf("seed %d: %s: %v", seed, attempt.Addr, attempt.Err)
						}
					}
				})
			}
			dials.Wait()
		})
	}
}

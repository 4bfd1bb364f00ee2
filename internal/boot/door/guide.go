package door

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

// A Guide sends newcomers on to the ranks that are running. A launcher has one, so that its address serves
// for the job's whole life. Processes go by the launcher's numbers.
type Guide struct {
	job directory.Job

	mu      sync.Mutex
	running map[int]string // addresses
	exited  map[int]bool
}

// NewGuide gives a guide that knows of no rank yet.
func NewGuide(job directory.Job) *Guide {
	return &Guide{job: job, running: map[int]string{}, exited: map[int]bool{}}
}

// Started tells the guide of the job's first ranks.
func (g *Guide) Started(table *directory.Table) {
	for rank := range table.Len() {
		g.add(table.At(rank))
	}
}

func (g *Guide) add(e directory.Entry) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if e.Launched >= 0 && e.Launched < directory.MostRanks && !g.exited[e.Launched] {
		g.running[e.Launched] = e.Addr
	}
}

// Exited says that a process has ended.
func (g *Guide) Exited(launched int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.exited[launched] = true
	delete(g.running, launched)
}

func (g *Guide) contacts() (addrs []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, launched := range slices.Sorted(maps.Keys(g.running))[:min(len(g.running), MostContacts)] {
		addrs = append(addrs, g.running[launched])
	}
	return addrs
}

// Serve answers the knocks at a node, until that is closed. [Address] of the node's address then leads to the job.
func (g *Guide) Serve(n *sennit.Node) { g.serve(context.Background(), n) }

func (g *Guide) serve(ctx context.Context, n *sennit.Node) {
	var answering sync.WaitGroup
	defer answering.Wait()
	for {
		m, err := n.Space(KnockSpace).Claim(ctx, sennit.Match{Tag: TagKnock})
		if err != nil && (ctx.Err() != nil || errors.Is(err, sennit.ErrClosed)) {
			return
		} else if err != nil {
			continue // a knock was lost with its sender
		}
		answering.Go(func() {
			if k, ok := Receive(ctx, n, g.job, m); ok {
				if k.Welcomed {
					g.add(k.Entry)
				}
				_, _ = Answer{Status: Elsewhere, Contacts: g.contacts()}.Start(n, m.Peer).Wait(ctx) // it may have gone
			}
		})
	}
}

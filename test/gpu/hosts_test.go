//go:build cgo && linux

package gpu

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/job"
)

// A plainGroup is a job's ranks with no handling of failure.
type plainGroup struct{ group *job.Group }

func (g plainGroup) Peer(ctx context.Context, rank int) (*sennit.Peer, error) {
	return g.group.Peer(ctx, rank)
}
func (plainGroup) Connect(int)                                    {}
func (plainGroup) Inquire(int, coll.Record)                       {}
func (plainGroup) Fail(_ context.Context, _ int, err error) error { return err }

// The ranks are told that they are on several hosts. Those of the last have only host memory, so they keep their segment
// where the others vote to do without.
func TestCollectivesWithTwoLevels(t *testing.T) {
	for _, hosts := range [][]int{{0, 0, 1, 1}, {0, 1, 0, 2, 2}, {0, 0, 0}} {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) {
			oneProcess.job(t, len(hosts), func(e *end) {
				node, size := e.group.Node(), len(hosts)
				team := coll.NewTeam(coll.Config{
					Group: plainGroup{e.group}, Rank: e.rank, Size: size, Node: node, Space: node.Space("levels"), Usable: e.ctx,
					Host: func(rank int) int { return hosts[rank] }, Process: func(int) int { return os.Getpid() },
				})
				defer team.Release()
				for range coll.WarmUp + 1 {
					e.must(coll.Run[byte](e.ctx, team, coll.Args{Kind: coll.Barrier}, nil, nil))
				}
				sum, onGPU := reduce.Op{Code: reduce.Sum}, hosts[e.rank] == 0 || hosts[e.rank] != hosts[size-1]
				for _, n := range []int{10, 5 * long} {
					for _, c := range []struct {
						coll.Args
						send, recv int
					}{
						{coll.Args{Kind: coll.AllReduce, Op: sum}, 0, n},
						{coll.Args{Kind: coll.AllReduce, Op: sum, Apart: true}, n, n},
						{coll.Args{Kind: coll.Scan, Op: sum, Apart: true}, n, n},
						{coll.Args{Kind: coll.Reduce, Op: sum, Root: 2}, 0, n},
						{coll.Args{Kind: coll.Broadcast, Root: 2}, 0, n},
						{coll.Args{Kind: coll.AllGather}, n, size * n},
						{coll.Args{Kind: coll.ReduceScatter, Op: sum}, size * n, n},
					} {
						c.Count = n
						compare(e, fmt.Sprint(c.Kind, " of ", n), onGPU, numbers(e.rank, c.send+c.recv), func(all []float32) error {
							return coll.Run(e.ctx, team, c.Args, all[:c.send], all[c.send:])
						})
					}
				}
			})
		})
	}
}

//go:build cgo

package python

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/sys/fpmode"
	"github.com/sennit-go/sennit/job"
)

type group struct {
	*job.Group
	whole bool // it is of the whole job, so leaving it closes the node
}

// jobs are the groups of whole jobs that have not been left.
var jobs set[*group]

type joinSettings struct {
	settings
	Rank    *int          `json:"rank"`
	Size    int           `json:"size"`
	Root    string        `json:"root"`
	Job     string        `json:"job"`
	Timeout time.Duration `json:"timeout"`
}

func (s joinSettings) options() (all []job.Option) {
	if s.Rank != nil {
		all = append(all, job.WithRank(*s.Rank, s.Size))
	}
	if s.Root != "" {
		all = append(all, job.WithRoot(s.Root))
	}
	if s.Job != "" {
		all = append(all, job.WithID(s.Job))
	}
	if s.Timeout != 0 {
		all = append(all, job.WithTimeout(s.Timeout))
	}
	return all
}

func join(c *call) reply {
	var s joinSettings
	if err := c.options(&s); err != nil {
		return failed(err)
	}
	return c.spawn(func(ctx context.Context) reply {
		g, err := job.Join(ctx, s.config(), s.options()...)
		return giveGroup(g, true, err)
	})
}

func giveGroup(made *job.Group, whole bool, err error) reply {
	if made == nil {
		return failed(err)
	}
	g := &group{made, whole}
	if whole {
		jobs.add(g)
	}
	world := make([]int, g.Size())
	for rank := range world {
		world[rank] = g.WorldRank(rank)
	}
	environment := map[string]string{}
	for _, name := range []string{"SENNIT_JOINED", "PMI_FD", "PMI_PORT"} { // which joining changes
		environment[name] = os.Getenv(name)
	}
	return described(map[string]any{"rank": g.Rank(), "world": world, "environment": environment}, g)
}

func (g *group) send(c *call) reply {
	return c.spawn(func(ctx context.Context) reply {
		return failed(g.Send(ctx, int(c.args[0]), sennit.Tag(c.args[1]), c.buffers[0]))
	})
}

func (g *group) recv(c *call) reply {
	return c.spawn(func(ctx context.Context) reply {
		info, err := g.Recv(ctx, int(c.args[0]), sennit.Tag(c.args[1]), c.buffers[0])
		return reply{err: err, words: []uint64{uint64(info.Rank), uint64(info.Tag), uint64(info.Len)}}
	})
}

func (g *group) barrier(c *call) reply {
	return c.spawn(func(ctx context.Context) reply { return failed(g.Barrier(ctx)) })
}

func (g *group) agree(c *call) reply {
	return c.spawn(func(ctx context.Context) reply {
		all, err := g.Agree(ctx, c.args[0] != 0)
		return reply{err: err, words: truth(all).words}
	})
}

func (g *group) shrink(c *call) reply {
	return c.spawn(func(ctx context.Context) reply {
		shrunk, err := g.Shrink(ctx)
		if err == nil {
			jobs.remove(g)
		}
		return giveGroup(shrunk, g.whole, err)
	})
}

func (g *group) split(c *call) reply {
	return c.spawn(func(ctx context.Context) reply {
		part, err := g.Split(ctx, int(c.args[0]), int(c.args[1]))
		return giveGroup(part, false, err)
	})
}

func (g *group) revoke(*call) reply {
	g.Revoke()
	return reply{}
}

func (g *group) leave(c *call) reply {
	return c.spawn(func(ctx context.Context) reply {
		defer jobs.remove(g)
		return failed(g.Leave(ctx))
	})
}

// These tables are in the order of those in _job.py.
var (
	reductions = []job.Op{job.Sum, job.Prod, job.Min, job.Max, job.And, job.Or, job.Xor}
	typed      = []func(context.Context, *job.Group, *call) error{
		collective[uint8], collective[uint16], collective[uint32], collective[uint64],
		collective[int8], collective[int16], collective[int32], collective[int64],
		collective[float32], collective[float64],
	}
)

const (
	broadcast = iota
	reduce
	allReduce
	scan
	gather
	scatter
	allGather
	allToAll
	reduceScatter
)

// collect takes the collective, the type, the reduction and the root; and one buffer or two.
func (g *group) collect(c *call) reply {
	mode := fpmode.Current()
	return c.spawn(func(ctx context.Context) (r reply) {
		mode.Run(func() { r.err = typed[c.args[1]](ctx, g.Group, c) })
		return r
	})
}

func collective[T job.Number](ctx context.Context, g *job.Group, c *call) error {
	op, root := reductions[c.args[2]], int(c.args[3])
	send, recv := elements[T](c.buffers[0]), elements[T](c.buffers[len(c.buffers)-1])
	switch c.args[0] {
	case broadcast:
		return job.Broadcast(ctx, g, root, send)
	case reduce:
		return job.Reduce(ctx, g, op, root, send)
	case allReduce:
		return job.AllReduce(ctx, g, op, send)
	case scan:
		return job.Scan(ctx, g, op, send)
	case gather:
		return job.Gather(ctx, g, root, send, recv)
	case scatter:
		return job.Scatter(ctx, g, root, send, recv)
	case allGather:
		return job.AllGather(ctx, g, send, recv)
	case allToAll:
		return job.AllToAll(ctx, g, send, recv)
	case reduceScatter:
		return job.ReduceScatter(ctx, g, op, send, recv, nil)
	}
	return errors.New("no such collective")
}

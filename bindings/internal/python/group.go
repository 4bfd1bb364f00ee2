//go:build cgo

package python

import (
	"context"
	"os"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

type group struct {
	*job.Group
	whole bool // it is of the whole job, so leaving it closes the node
}

// jobs are the groups of whole jobs that have not been left.
var jobs set[*group]

type joinSettings struct {
	sennit.Config
	Rank      *int
	Size      int
	Root, Job string
	Timeout   time.Duration
}

func (s joinSettings) options() []job.Option {
	all := []job.Option{job.WithRoot(s.Root), job.WithID(s.Job)} // an empty one overrides nothing
	if s.Rank != nil {
		all = append(all, job.WithRank(*s.Rank, s.Size))
	}
	if s.Timeout != 0 {
		all = append(all, job.WithTimeout(s.Timeout))
	}
	return all
}

func join(c *command) reply {
	var s joinSettings
	if err := c.settings(&s); err != nil {
		return failed(err)
	}
	return c.spawn(func(ctx context.Context) reply {
		g, err := job.Join(ctx, s.Config, s.options()...)
		return groupReply(g, true, err)
	})
}

func groupReply(made *job.Group, whole bool, err error) reply {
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
	for _, name := range []string{"SENNIT_JOINED", "PMI_FD", "PMI_PORT"} { // joining changes these, and Python must follow
		environment[name] = os.Getenv(name)
	}
	return jsonReply(map[string]any{"rank": g.Rank(), "world": world, "environment": environment}, g)
}

func (g *group) send(c *command) reply {
	return c.spawn(func(ctx context.Context) reply {
		return failed(g.Send(ctx, int(c.args[0]), sennit.Tag(c.args[1]), c.buffers[0]))
	})
}

func (g *group) recv(c *command) reply {
	return c.spawn(func(ctx context.Context) reply {
		info, err := g.Recv(ctx, int(c.args[0]), sennit.Tag(c.args[1]), c.buffers[0])
		return reply{err: err, words: []uint64{uint64(info.Rank), uint64(info.Tag), uint64(info.Len)}}
	})
}

func (g *group) agree(c *command) reply {
	return c.spawn(func(ctx context.Context) reply {
		all, err := g.Agree(ctx, c.args[0] != 0)
		return reply{err: err, words: boolReply(all).words}
	})
}

func (g *group) shrink(c *command) reply {
	return c.spawn(func(ctx context.Context) reply {
		shrunk, err := g.Shrink(ctx)
		if err == nil {
			jobs.remove(g)
		}
		return groupReply(shrunk, g.whole, err)
	})
}

func (g *group) split(c *command) reply {
	return c.spawn(func(ctx context.Context) reply {
		part, err := g.Split(ctx, int(c.args[0]), int(c.args[1]))
		return groupReply(part, false, err)
	})
}

func (g *group) leave(ctx context.Context) error {
	defer jobs.remove(g)
	return g.Leave(ctx)
}

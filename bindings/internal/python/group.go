//go:build cgo

package python

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/job"
)

type group struct {
	*job.Group
	team *coll.Team
	line *line
}

// A line is a group, and those that have taken its place by shrinking and growing. It keeps only the last, so
// that a program which holds on to the first, as "with" does, does not hold all those between.
type line struct{ newest atomic.Pointer[job.Group] }

// jobs are the lines of whole jobs that have not been left.
var jobs set[*line]

type joinSettings struct {
	sennit.Config
	Rank            *int
	Size            int
	Root, Job, Door string
	Timeout         time.Duration
}

func (s joinSettings) options() []job.Option {
	all := []job.Option{job.WithRoot(s.Root), job.WithID(s.Job)} // an empty one overrides nothing
	if s.Rank != nil {
		all = append(all, job.WithRank(*s.Rank, s.Size))
	}
	if s.Door != "" {
		all = append(all, job.WithDoor(s.Door))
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
		if _, err := settings.Resolve(settings.Given(s.Config)); err != nil {
			return failed(invalid{err})
		}
		g, err := job.Join(ctx, s.Config, s.options()...)
		if err != nil {
			return failed(err)
		}
		l := new(line)
		defer jobs.add(l) // once it has a group
		return l.extend(g, nil)
	})
}

// extend takes the result of a call that makes a group.
func (l *line) extend(made *job.Group, err error) reply {
	if made == nil {
		return failed(err)
	}
	l.newest.Store(made)
	g := &group{made, coll.TeamOf(made), l}
	world := make([]int, g.Size())
	for rank := range world {
		world[rank] = g.WorldRank(rank)
	}
	environment := map[string]string{}
	for _, name := range []string{"SENNIT_JOINED", "PMI_FD", "PMI_PORT"} { // joining changes these, and Python must follow
		environment[name] = os.Getenv(name)
	}
	return jsonReply(map[string]any{"rank": g.Rank(), "world": world, "environment": environment}, handle(g))
}

// check is for the argument with this name, which must be a rank.
func (g *group) check(name string, rank int) error {
	if rank < 0 || rank >= g.Size() {
		return invalid{fmt.Errorf("%s is %d, and the ranks are 0 to %d", name, rank, g.Size()-1)}
	}
	return nil
}

func (g *group) checkSource(rank int) error {
	if rank == job.AnySource || rank == job.AnyOrGone {
		return nil
	}
	return g.check("source", rank)
}

func (g *group) send(c *command) reply {
	if err := g.check("to", c.int(0)); err != nil {
		return failed(err)
	}
	return failed(g.Send(c.here(), c.int(0), sennit.Tag(c.args[1]), c.buffers[0]))
}

func (g *group) recv(c *command) reply {
	if err := g.checkSource(c.int(0)); err != nil {
		return failed(err)
	}
	return c.received(g.Recv(c.here(), c.int(0), sennit.Tag(c.args[1]), c.buffers[0]))
}

func (c *command) received(info job.Info, err error) reply {
	return c.gives(err, signed(info.Rank), unsigned(info.Tag), signed(info.Len))
}

func (g *group) agree(c *command) reply {
	return c.spawn(func(ctx context.Context) reply {
		all, err := g.Agree(ctx, c.bool(0))
		return c.gives(err, truth(all))
	})
}

func (g *group) subgroup(c *command) reply {
	var ranks []int
	for _, rank := range elements[int64](c.buffers[1]) {
		ranks = append(ranks, int(rank))
	}
	made, err := g.Subgroup(string(c.buffers[0]), ranks)
	return new(line).extend(made, invalid{err})
}

func (g *group) shrink(c *command) reply {
	return c.spawn(func(ctx context.Context) reply { return g.line.extend(g.Shrink(ctx)) })
}

// grow gives no group if this one has that size already.
func (g *group) grow(c *command) reply {
	return c.spawn(func(ctx context.Context) reply {
		grown, err := g.Grow(ctx, int(c.args[0]))
		if err != nil {
			return failed(invalid{err}) // unless it is of a class of its own
		} else if grown == g.Group {
			return reply{}
		}
		return g.line.extend(grown, nil)
	})
}

func (g *group) newcomers(*command) reply { return replyOf(signed(g.Newcomers())) }

// err gives the exception that the group's calls now raise, if any.
func (g *group) err(*command) reply {
	if err := g.Err(); err != nil {
		return jsonReply(exceptionOf(err))
	}
	return reply{}
}

func (g *group) door(*command) reply { return replyOf(text([]byte(g.Door()))) }

func (g *group) split(c *command) reply {
	return c.spawn(func(ctx context.Context) reply {
		return new(line).extend(g.Split(ctx, int(c.args[0]), int(c.args[1])))
	})
}

func (g *group) leave(ctx context.Context) error {
	defer jobs.remove(g.line)
	return g.line.newest.Load().Leave(ctx)
}

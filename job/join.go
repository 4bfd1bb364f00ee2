package job

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/bootstrap"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/internal/job/recovery"
)

// Option changes how [Join] finds its job. Make one with a With function.
type Option struct {
	apply func(*bootstrap.Options) error
}

// WithRank gives this process's rank and the job's size, in place of a launcher's.
func WithRank(rank, size int) Option {
	return Option{func(o *bootstrap.Options) error {
		if rank < 0 || rank >= size {
			return fmt.Errorf("WithRank: a job of %d ranks has no rank %d", size, rank)
		}
		o.Rank, o.Size = rank, size
		return nil
	}}
}

// WithRoot says where the ranks meet: a "host" or "host:port" of rank 0. It overrides SENNIT_ROOT.
func WithRoot(addr string) Option {
	return Option{func(o *bootstrap.Options) error { o.Root = addr; return nil }}
}

// WithDoor makes this process a newcomer to a running job, at an address from [Group.Door] or "sennit run --admit".
// It overrides SENNIT_DOOR.
func WithDoor(addr string) Option {
	return Option{func(o *bootstrap.Options) error {
		if addr == "" {
			return errors.New("WithDoor: the address is empty")
		}
		o.Door = addr
		return nil
	}}
}

// WithID names the job, so that two that meet at one root do not mix. It overrides SENNIT_JOB.
func WithID(id string) Option {
	return Option{func(o *bootstrap.Options) error { o.JobID = id; return nil }}
}

// WithTimeout says how long to wait for the other ranks. It overrides SENNIT_JOIN_TIMEOUT.
func WithTimeout(timeout time.Duration) Option {
	return Option{func(o *bootstrap.Options) error {
		if timeout <= 0 {
			return fmt.Errorf("WithTimeout: %v is not a positive duration", timeout)
		}
		o.Timeout = timeout
		return nil
	}}
}

// Join starts a node, which always listens, and waits for the other ranks that the launcher has
// started. With no launcher, it gives a job of one rank. If ranks do not come in time, the error
// lists them. A rank that gives up or dies meanwhile fails Join for all.
//
// A newcomer to a running job waits until the members admit it, and gets the group that their [Group.Grow] gives.
//
// Under a launcher, Join sets SENNIT_JOINED and unsets PMI_FD and PMI_PORT in the environment, so
// that a program that this one starts does not take itself for the same rank. Under MPICH's mpiexec,
// a rank that exits without [Group.Leave] ends the job.
func Join(ctx context.Context, cfg sennit.Config, options ...Option) (*Group, error) {
	var o bootstrap.Options
	for _, option := range options {
		if option.apply == nil {
			continue
		}
		if err := option.apply(&o); err != nil {
			return nil, err
		}
	}
	joined, err := bootstrap.Join(ctx, cfg, o)
	if err != nil {
		return nil, err
	}
	all, err := recovery.Start(joined)
	if err != nil {
		wireup.CloseNode(joined.Node)
		return nil, err
	}
	all.World.FindWitnesses(ctx)
	return newGroup(all), nil
}

package wireup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

// A Client is one rank's side of the wire-up.
type Client struct {
	// Node does nothing else, and need not listen.
	Node       *sennit.Node
	JobID      string
	Rank, Size int
	// Self is what the other ranks are told of this one.
	Self directory.Entry
	// Inbox is a space of the node that Self describes, where other ranks may hand this one the table.
	// It has the same name at every rank, and serves one wire-up. It is nil if the job is too small for a tree.
	Inbox *sennit.Space
}

func (c *Client) request() request {
	r := request{Version: directory.Version, Job: directory.Digest(c.JobID), Rank: c.Rank, Size: c.Size, Member: c.Self}
	if c.Inbox != nil {
		r.Inbox = c.Inbox.Name()
	}
	return r
}

// Dial dials a root whose full address is known, so it has been listening. A failed connection attempt
// does not prove that the root has exited, so Dial keeps trying for LostAfter, as for any unreachable peer.
func (c *Client) Dial(ctx context.Context, addr string) (*sennit.Peer, error) {
	var failure error
	var since time.Time
	for pause := leastPause; ; pause = longer(pause) {
		root, err := c.Node.TryDial(ctx, addr)
		if failure == nil {
			failure, since = err, time.Now()
		} else if ctx.Err() == nil {
			failure = err
		}
		switch {
		case err == nil:
			return root, nil
		case errors.Is(err, sennit.ErrRejected):
			return nil, fmt.Errorf("the root would not have this rank: %w", err)
		case time.Since(since) > c.Node.LostAfter():
			return nil, fmt.Errorf("the root never answered in %v (SENNIT_LOST_AFTER): %w", c.Node.LostAfter(), failure)
		case !sleep(ctx, pause):
			return nil, fmt.Errorf("%w; the root never answered: %w", Cause(ctx), failure)
		}
	}
}

// Register waits at the root for the other ranks, and gives them all in order. If ctx ends first, that
// ends the wire-up for every rank, and the root is given a little longer to say who never came.
func (c *Client) Register(ctx context.Context, root *sennit.Peer) (*directory.Table, error) {
	a, err := c.await(ctx, root, "the root", c.request(), nil)
	if err != nil {
		return nil, err
	}
	return c.conclude(ctx, root, a)
}

// await registers at the root or a relay, and gives the answer that ends the wire-up, whoever brings it.
func (c *Client) await(ctx context.Context, at *sennit.Peer, name string, r request, rollCall func(context.Context)) (answer, error) {
	waiting, stop := outlast(ctx, grace)
	defer stop()
	defer context.AfterFunc(ctx, func() {
		r := r
		r.Reason, r.TimedOut = safe.Clip(context.Cause(ctx).Error(), mostTextBytes), errors.Is(ctx.Err(), context.DeadlineExceeded)
		_ = c.send(waiting, at, tagGiveUp, r) // if it fails, so does the wait
	})()
	handed := c.watchInbox(waiting, stop)

	a, err := c.exchange(waiting, at, tagRegister, r)
	if err == nil && a.Status == statusRollCall && rollCall != nil {
		rollCall(waiting)
		a, err = c.receive(waiting, at)
	}
	if c.Inbox != nil && errors.Is(err, sennit.ErrPeerLost) {
		sleep(waiting, 2*patience) // the table may be on its way, or the root's word of why there is none
	}
	stop()
	switch other, came := <-handed; {
	case came:
		return other, nil
	case err != nil && ctx.Err() != nil:
		at.Abort() // it would not answer a goodbye either
		return a, fmt.Errorf("%w; %s never answered", Cause(ctx), name)
	case err != nil:
		return a, fmt.Errorf("waiting at %s: %w", name, err)
	}
	return a, nil
}

// conclude gives the table that the last answer holds, once it has passed that on.
func (c *Client) conclude(ctx context.Context, at *sennit.Peer, a answer) (*directory.Table, error) {
	if a.Status != statusComplete {
		return nil, c.failure(ctx, a)
	}
	table, err := directory.Parse(a.table)
	if err != nil {
		return nil, err
	} else if table.Len() != c.Size || table.ID(c.Rank) != c.Self.ID {
		return nil, errors.New("the root sent a table that does not hold this rank")
	}
	if c.Inbox != nil {
		c.passOn(ctx, at, a, table)
	}
	return table, nil
}

func (c *Client) failure(ctx context.Context, a answer) error {
	switch a.Status {
	case statusOtherJob:
		return errOtherJob
	case statusRedirect:
		return &redirectError{a.Root}
	}
	var cause error = &remoteError{a.Reason, a.TimedOut}
	if ctx.Err() != nil {
		cause = Cause(ctx)
	}
	missing := slices.Collect(a.Absent[:min(len(a.Absent), directory.MostRanks/8)].All())
	if missing == nil {
		return cause
	}
	return &MissingError{Ranks: missing, Size: max(c.Size, missing[len(missing)-1]+1), Cause: cause, TurnedAway: a.TurnedAway}
}

func (c *Client) send(ctx context.Context, to *sennit.Peer, kind sennit.Tag, r request) error {
	return c.Node.Space(spaceName).Send(ctx, to, kind, encode(r))
}

func (c *Client) exchange(ctx context.Context, with *sennit.Peer, kind sennit.Tag, r request) (answer, error) {
	if err := c.send(ctx, with, kind, r); err != nil {
		return answer{}, err
	}
	return c.receive(ctx, with)
}

func (c *Client) receive(ctx context.Context, from *sennit.Peer) (answer, error) {
	return c.receiveIn(ctx, c.Node.Space(spaceName), from)
}

// receiveIn takes an answer from any peer if from is nil.
func (c *Client) receiveIn(ctx context.Context, space *sennit.Space, from *sennit.Peer) (a answer, err error) {
	// A root that disagrees on the size may list as many missing ranks as any job has.
	most := min(8*directory.MostRanks+int64(c.Size)*mostRequestBytes, 1<<30)
	data, info, err := space.RecvNew(ctx, sennit.Match{Peer: from, Tag: tagAnswer}, int(most))
	if err != nil {
		return a, err
	}
	if a.table, err = decode(data, &a); err != nil {
		return a, fmt.Errorf("its answer is malformed: %w", err)
	}
	a.data, a.from = data, info.Peer
	return a, nil
}

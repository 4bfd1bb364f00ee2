package wireup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranklist"
	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

var errOtherJob = errors.New("it is the root of another job")

// A Client is one rank's side of the wire-up.
type Client struct {
	// Node does nothing else, and need not listen.
	Node       *sennit.Node
	JobID      string
	Rank, Size int
	// Self is what the other ranks are told of this one.
	Self directory.Entry
}

func (c *Client) request() request {
	return request{Version: directory.Version, Job: directory.Digest(c.JobID), Rank: c.Rank, Size: c.Size, Member: c.Self}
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
	waiting, cancel := outlast(ctx, grace)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		r := c.request()
		r.Reason, r.TimedOut = safe.Clip(context.Cause(ctx).Error(), mostTextBytes), errors.Is(ctx.Err(), context.DeadlineExceeded)
		_ = c.Node.Space(spaceName).Send(waiting, root, tagGiveUp, encode(r)) // if it fails, so does the exchange
	})()

	a, err := c.exchange(waiting, root, tagRegister)
	switch {
	case err != nil && ctx.Err() != nil:
		root.Abort() // it would not answer a goodbye either
		return nil, fmt.Errorf("%w; the root never answered", Cause(ctx))
	case err != nil:
		return nil, fmt.Errorf("waiting at the root: %w", err)
	case a.Status != statusComplete:
		return nil, c.failure(ctx, a)
	}
	table, err := directory.Parse(a.Table)
	if err == nil && (table.Len() != c.Size || table.ID(c.Rank) != c.Self.ID) {
		return nil, errors.New("the root sent a table that does not hold this rank")
	}
	return table, err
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
	if len(a.Missing) == 0 {
		return cause
	}
	return &MissingError{Ranks: a.Missing, Size: max(c.Size, a.Missing[len(a.Missing)-1]+1), Cause: cause, TurnedAway: a.TurnedAway}
}

func (c *Client) exchange(ctx context.Context, root *sennit.Peer, kind sennit.Tag) (a answer, err error) {
	space := c.Node.Space(spaceName)
	if err := space.Send(ctx, root, kind, encode(c.request())); err != nil {
		return a, err
	}
	// A root that disagrees on the size may list as many missing ranks as any job has.
	most := min(8*directory.MostRanks+int64(c.Size)*mostRequestBytes, 1<<30)
	data, _, err := space.RecvNew(ctx, sennit.Match{Peer: root, Tag: tagAnswer}, int(most))
	if err != nil {
		return a, err
	}
	if err := json.Unmarshal(data, &a); err != nil {
		return a, fmt.Errorf("its answer is malformed: %w", err)
	}
	return a, nil
}

// A MissingError says that the wire-up ended before every rank had come. It matches its cause.
type MissingError struct {
	Ranks []int // that did not register, in order
	Size  int
	Cause error
	// TurnedAway, unless it is empty, says which process the root rejected, and why.
	TurnedAway string
}

func (e *MissingError) Error() string {
	style := ranklist.Style{Separator: ", ", ShortestRange: 2, MostItems: 64}
	what := "never came"
	if e.TurnedAway != "" {
		what = "did not join, and the root turned away " + safe.Clip(e.TurnedAway, mostTextBytes)
	}
	return fmt.Sprintf("%v; %s of %d %s", e.Cause, style.Text(e.Ranks), e.Size, what)
}

func (e *MissingError) Unwrap() error { return e.Cause }

// A remoteError is a cause that another process gave.
type remoteError struct {
	text     string
	timedOut bool
}

func (e *remoteError) Error() string        { return safe.Clip(e.text, mostTextBytes) }
func (e *remoteError) Is(target error) bool { return e.timedOut && target == context.DeadlineExceeded }

package wireup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/safe"
)

var errOtherJob = errors.New("it is the root of another job")

// A Visitor is one rank's side of a meeting.
type Visitor struct {
	// Node does nothing else, and need not listen.
	Node       *sennit.Node
	JobID      string
	Rank, Size int
	// Self is what the other ranks are told of this one.
	Self Member
}

func (v *Visitor) request() request {
	return request{Version: version, Job: digest(v.JobID), Rank: v.Rank, Size: v.Size, Member: v.Self}
}

// Reach dials a root whose full address is known, and which has therefore listened. No failure to
// reach it proves that it has exited, so it has as long as any peer that is out of reach.
func (v *Visitor) Reach(ctx context.Context, addr string) (*sennit.Peer, error) {
	var failure error
	var since time.Time
	for pause := leastPause; ; pause = longer(pause) {
		root, err := v.Node.TryDial(ctx, addr)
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
		case time.Since(since) > v.Node.LostAfter():
			return nil, fmt.Errorf("the root never answered in %v (SENNIT_LOST_AFTER): %w", v.Node.LostAfter(), failure)
		case !sleep(ctx, pause):
			return nil, fmt.Errorf("%w; the root never answered: %w", Ended(ctx), failure)
		}
	}
}

// Enrol waits at the root for the other ranks, and gives them all in order. If ctx ends first, that
// ends the meeting for every rank, and the root is given a little longer to say who never came.
func (v *Visitor) Enrol(ctx context.Context, root *sennit.Peer) ([]Member, error) {
	waiting, cancel := outlast(ctx, grace)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		r := v.request()
		r.Reason, r.TimedOut = safe.Clip(context.Cause(ctx).Error(), mostTextBytes), errors.Is(ctx.Err(), context.DeadlineExceeded)
		_ = v.Node.Space(spaceName).Send(waiting, root, tagGiveUp, encode(r)) // if it fails, so does the exchange
	})()

	a, err := v.exchange(waiting, root, tagEnrol)
	switch {
	case err != nil && ctx.Err() != nil:
		root.Abort() // nor would it answer a goodbye
		return nil, fmt.Errorf("%w; the root never answered", Ended(ctx))
	case err != nil:
		return nil, fmt.Errorf("waiting at the root: %w", err)
	case a.Status != statusComplete:
		return nil, v.failure(ctx, a)
	case len(a.Members) != v.Size || a.Members[v.Rank] != v.Self:
		return nil, errors.New("the root sent a table that does not hold this rank")
	}
	return a.Members, nil
}

// Ended gives the cause of a context that has ended, as an error that matches its Err too.
func Ended(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, ctx.Err()) {
		return cause
	}
	return fmt.Errorf("%w: %w", ctx.Err(), context.Cause(ctx))
}

func (v *Visitor) failure(ctx context.Context, a answer) error {
	switch a.Status {
	case statusOtherJob:
		return errOtherJob
	case statusSignpost:
		return &signpostError{a.Root}
	}
	var cause error = &toldError{a.Reason, a.TimedOut}
	if ctx.Err() != nil {
		cause = Ended(ctx)
	}
	if len(a.Missing) == 0 {
		return cause
	}
	return &MissingError{Ranks: a.Missing, Size: max(v.Size, a.Missing[len(a.Missing)-1]+1), Cause: cause, TurnedAway: a.TurnedAway}
}

func (v *Visitor) exchange(ctx context.Context, root *sennit.Peer, kind sennit.Tag) (a answer, err error) {
	space := v.Node.Space(spaceName)
	if err := space.Send(ctx, root, kind, encode(v.request())); err != nil {
		return a, err
	}
	// A root that disagrees on the size may list as many missing ranks as any job has.
	most := min(8*MostRanks+int64(v.Size)*mostRequestBytes, 1<<30)
	data, _, err := space.RecvNew(ctx, sennit.Match{Peer: root, Tag: tagAnswer}, int(most))
	if err != nil {
		return a, err
	}
	if err := json.Unmarshal(data, &a); err != nil {
		return a, fmt.Errorf("its answer is malformed: %w", err)
	}
	return a, nil
}

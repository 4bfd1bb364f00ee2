package enlist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/pmi"
	"github.com/sennit-go/sennit/internal/boot/wireup"
)

const (
	rootKey = "sennit-root"

	// rollCallAfter is how long the launcher's barrier may take before the ranks look for each other.
	rollCallAfter = 2 * time.Second

	finalizeTime = 5 * time.Second
)

var errAllCame = errors.New("every rank came, but the launcher's barrier did not end: start the job without PMI, as by srun --mpi=none")

// A pmiSession lasts until the rank leaves the job, so that the launcher can tell that from an early
// exit. It stays zero under other launchers.
type pmiSession struct {
	*pmi.Client
	channel   *pmi.Channel
	appNumber string
}

// dial connects to PMI_PORT, and completes the plan with what the launcher says there.
func (s *pmiSession) dial(ctx context.Context, e environment, p *plan) (err error) {
	place := e.text("PMI_PORT")
	defer func() {
		if err != nil {
			s.abandon()
			err = fmt.Errorf("asking the launcher at PMI_PORT=%.80q for this rank (unset that and PMI_ID if this is no rank): %w", place, err)
		}
	}()
	if s.channel, err = pmi.Dial(ctx, place); err != nil {
		return err
	}
	s.Client = pmi.NewClient(s.channel)
	rank, size, err := s.Introduce(ctx, p.rank)
	if err != nil {
		return err
	}
	said := map[string]string{"its rank": rank, "its size": size}
	if p.rank, p.size, err = (environment{get: func(name string) string { return said[name] }}).rankAndSize("its rank", "its size"); err != nil {
		return err
	}
	p.guessHosts(e)
	p.settle()
	return nil
}

func (s *pmiSession) start(ctx context.Context, p plan) (err error) {
	if s.channel == nil {
		if s.channel, err = pmi.Adopt(p.pmiFD); err != nil {
			return fmt.Errorf("PMI_FD is %d, but %w: have what starts this program leave it open, or unset PMI_FD and PMI_RANK if this is no rank", p.pmiFD, err)
		}
		s.Client = pmi.NewClient(s.channel)
	}
	if err := s.Start(ctx); err != nil {
		return fmt.Errorf("greeting the launcher by PMI, which serves only one program a rank: %w", err)
	}
	if n, known := s.AppNumber(ctx); known {
		s.appNumber = strconv.Itoa(n)
	}
	return nil
}

func (s *pmiSession) abandon() {
	if s.channel != nil {
		_ = s.channel.Close() // every request has been answered, or has failed
	}
}

func (s *pmiSession) finish() {
	if s.channel == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), finalizeTime)
	defer cancel()
	if s.Finalize(ctx) == nil {
		s.channel.Release()
	} else {
		s.abandon() // a launcher that is only slow will find the request there
	}
}

// meetByPMI has the launcher pass on the address of rank 0's root, which holds no secret.
func (a attendee) meetByPMI(ctx context.Context, p plan, launcher *pmiSession) ([]wireup.Member, error) {
	err := launcher.start(ctx, p)
	if err != nil {
		return nil, err
	}
	a.JobID = pmiLauncher + launcher.Name

	var server *sennit.Node
	if a.Rank == 0 {
		host, _, _ := net.SplitHostPort(a.cfg.Listen) // the rank's node has accepted it
		if server, err = a.newNode(net.JoinHostPort(host, "0")); err != nil {
			return nil, err
		}
		defer wireup.Dismiss(server)
		if err := launcher.Put(ctx, rootKey, server.Addr()); err != nil {
			return nil, err
		}
	}
	if err := a.barrier(ctx, launcher.Client, p.root); err != nil {
		return nil, err
	}
	addr, err := launcher.Get(ctx, rootKey)
	if err != nil {
		return nil, err
	}

	if server != nil {
		return a.preside(ctx, server)
	}
	return a.visit(ctx, addr)
}

// barrier is the launcher's. That never says whom it waits for, so if it is slow and one of the
// job's hosts can be guessed, the ranks that wait also meet there, only to learn who is missing.
func (a attendee) barrier(ctx context.Context, launcher *pmi.Client, guess root) error {
	calling, stop := context.WithCancel(ctx)
	defer stop()
	roll := make(chan error, 1)
	go func() { roll <- a.rollCall(calling, guess) }()
	err := launcher.Barrier(ctx)
	timedOut := err != nil && ctx.Err() != nil
	if !timedOut {
		stop()
	}
	rollErr := <-roll
	var missing *wireup.MissingError
	switch {
	case !timedOut:
		return err
	case errors.As(rollErr, &missing):
		missing.Cause = wireup.Ended(ctx)
		return missing
	case errors.Is(rollErr, errAllCame):
		return fmt.Errorf("%w; %w", wireup.Ended(ctx), rollErr)
	case errors.Is(rollErr, ctx.Err()):
		return rollErr
	}
	return fmt.Errorf("%w; some ranks never came to the launcher's barrier, which does not say which", wireup.Ended(ctx))
}

func (a attendee) rollCall(ctx context.Context, guess root) (err error) {
	if guess == (root{}) {
		return nil
	}
	deadline, _ := ctx.Deadline() // Join has set one
	select {
	case <-time.After(min(rollCallAfter, time.Until(deadline)/4)):
	case <-ctx.Done():
		return nil
	}
	if a.Node, err = a.newNode(""); err != nil {
		return err
	}
	defer wireup.Dismiss(a.Node)
	_, err = a.meetAt(ctx, guess)
	return cmp.Or(err, errAllCame)
}

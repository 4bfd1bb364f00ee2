package enlist

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/pmi"
	"github.com/sennit-go/sennit/internal/rendezvous"
)

const (
	rootKey = "sennit-root"

	// rollCallAfter is how long the launcher's barrier may take before the ranks look for each other.
	rollCallAfter = 2 * time.Second
)

// meetByPMI has the launcher pass on the address of rank 0's root, and is then done with it.
func (a attendee) meetByPMI(ctx context.Context, p plan) ([]rendezvous.Member, error) {
	conn, err := pmi.Adopt(p.pmiFD)
	if err != nil {
		return nil, fmt.Errorf("PMI_FD is %d, but %w", p.pmiFD, err)
	}
	defer func() { _ = conn.Close() }() // every request has been answered, or has failed
	launcher, err := pmi.Start(ctx, conn)
	if err != nil {
		return nil, fmt.Errorf("greeting the launcher on PMI_FD, which serves only one program a rank: %w", err)
	}
	a.JobID = pmiLauncher + launcher.Name

	var server *sennit.Node
	if a.Rank == 0 {
		host, _, _ := net.SplitHostPort(a.cfg.Listen) // the rank's node has accepted it
		if server, err = a.newNode(net.JoinHostPort(host, "0")); err != nil {
			return nil, err
		}
		defer rendezvous.Dismiss(server)
		if err := launcher.Put(ctx, rootKey, server.Addr()); err != nil {
			return nil, err
		}
	}
	if err := a.barrier(ctx, launcher, p.root); err != nil {
		return nil, err
	}
	addr, err := launcher.Get(ctx, rootKey)
	if err != nil {
		return nil, err
	}

	var members []rendezvous.Member
	if server != nil {
		members, err = a.preside(ctx, server)
	} else {
		members, err = a.visit(ctx, addr)
	}
	if err != nil {
		return nil, err
	}
	if err := launcher.Finalize(ctx); err != nil {
		return nil, err
	}
	_ = syscall.Close(p.pmiFD) // as for conn
	return members, nil
}

// barrier is the launcher's. That never says whom it waits for, so if it is slow and rank 0's host
// can be guessed, the ranks that wait also meet there, only to learn who is missing.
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
	var missing *rendezvous.MissingError
	switch {
	case !timedOut:
		return err
	case errors.As(rollErr, &missing):
		missing.Cause = rendezvous.Ended(ctx)
		return missing
	case errors.Is(rollErr, ctx.Err()):
		return rollErr
	}
	return fmt.Errorf("%w; some ranks never came to the launcher's barrier, which does not say which", rendezvous.Ended(ctx))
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
	defer rendezvous.Dismiss(a.Node)
	_, err = a.meetAt(ctx, guess)
	return err
}

package enlist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/wireup"
)

// An attendee is a rank on its way to the root.
type attendee struct {
	wireup.Visitor
	cfg         sennit.Config // of the rank's own node
	firstOnHost bool
}

func meet(ctx context.Context, cfg sennit.Config, p plan, launcher *pmiSession, self wireup.Member) ([]wireup.Member, error) {
	if p.size == 1 && p.root.addr == "" && !p.usesPMI() {
		return []wireup.Member{self}, nil
	}
	a := attendee{wireup.Visitor{JobID: p.jobID, Rank: p.rank, Size: p.size, Self: self}, cfg, p.firstOnHost}
	var err error
	if a.Node, err = a.newNode(""); err != nil {
		return nil, err
	}
	defer wireup.Dismiss(a.Node)
	switch {
	case p.usesPMI():
		return a.meetByPMI(ctx, p, launcher)
	case p.root.addr != "":
		return a.visit(ctx, p.root.addr)
	}
	return a.meetAt(ctx, p.root)
}

// newNode makes a visitor or a root. The choice of interfaces is for the job's own traffic: the name
// that a launcher gives rank 0's host often leads to another network.
func (a attendee) newNode(listen string) (*sennit.Node, error) {
	cfg := a.cfg
	cfg.Listen, cfg.Interfaces = listen, "*"
	return sennit.New(cfg)
}

// visit enrols at a root whose full address is known.
func (a attendee) visit(ctx context.Context, addr string) ([]wireup.Member, error) {
	peer, err := a.Reach(ctx, addr)
	if err != nil {
		return nil, err
	}
	return a.Enrol(ctx, peer)
}

// meetAt meets by way of a host of the job. Rank 0 runs the root wherever it is. A rank cannot be sure
// whether a name leads to its own host, so the first rank of every other host runs a signpost.
func (a attendee) meetAt(ctx context.Context, r root) ([]wireup.Member, error) {
	var signposts []string
	if !r.loopback {
		signposts = wireup.SignpostPlaces(r.places(r.host, a.JobID))
	}
	if a.Rank == 0 {
		server, err := a.openRoot(ctx, r)
		if err != nil {
			return nil, err
		}
		defer wireup.Dismiss(server)
		announcing, stop := context.WithCancel(ctx)
		var announcer sync.WaitGroup
		defer announcer.Wait()
		defer stop()
		announcer.Go(func() { a.Announce(announcing, signposts, server.Addr()) })
		return a.preside(ctx, server)
	}
	if a.firstOnHost && len(signposts) > 0 {
		defer a.openSignpost(r)()
	}
	peer, err := a.Find(ctx, r.places(r.host, a.JobID))
	if err != nil {
		return nil, err
	}
	return a.Enrol(ctx, peer)
}

// openSignpost does nothing if no port is free, as most jobs need none.
func (a attendee) openSignpost(r root) (remove func()) {
	for _, place := range wireup.SignpostPlaces(r.places("", a.JobID)) {
		if node, err := a.newNode(place); err == nil {
			var serving sync.WaitGroup
			serving.Go(func() { wireup.ServeSignpost(node, a.JobID) })
			return func() { wireup.Dismiss(node); serving.Wait() }
		}
	}
	return func() {}
}

func (a attendee) openRoot(ctx context.Context, r root) (*sennit.Node, error) {
	// The name that others use may not be that of an interface here, or may be that of loopback.
	host := ""
	if r.loopback {
		host = r.host
	}
	var busy error
	for _, place := range r.places(host, a.JobID) {
		server, err := a.newNode(place)
		if !errors.Is(err, syscall.EADDRINUSE) {
			return server, err
		}
		_, port, _ := net.SplitHostPort(place)
		if err := a.CheckRival(ctx, net.JoinHostPort(cmp.Or(host, loopback), port)); err != nil {
			return nil, err
		}
		busy = err
	}
	return nil, fmt.Errorf("no port is free for the root; set SENNIT_ROOT to host:port with one that is: %w", busy)
}

// preside runs the root, and enrols there. When it returns, nobody depends on this process.
func (a attendee) preside(ctx context.Context, server *sennit.Node) ([]wireup.Member, error) {
	peer, err := a.Reach(ctx, server.Addr())
	if err != nil {
		return nil, fmt.Errorf("reaching this process's own root: %w", err)
	}
	serving, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	defer context.AfterFunc(ctx, func() { stop(fmt.Errorf("rank 0 stopped waiting: %w", wireup.Ended(ctx))) })()
	served := make(chan error, 1)
	go func() { served <- wireup.Serve(serving, server, a.JobID, a.Size) }()
	members, err := a.Enrol(ctx, peer)
	if err != nil {
		stop(fmt.Errorf("rank 0 failed: %w", err))
	}
	<-served // its error has come here as the answer
	return members, err
}

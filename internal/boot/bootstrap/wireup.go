package bootstrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/internal/node"
)

// mostDirect is the size of the largest job on several hosts whose ranks all register at the root itself.
const mostDirect = 128

// A joiner is one rank's part in the wire-up.
type joiner struct {
	wireup.Client
	cfg         sennit.Config // of the rank's own node
	env         environment
	firstOnHost bool
	own         *sennit.Node // the rank's node, if the job is to have relays and a tree
}

// wireUp finds or starts the root that the plan names, and returns the table of ranks.
func wireUp(ctx context.Context, cfg sennit.Config, env environment, p plan, launcher *pmiConn, own *sennit.Node) (*directory.Table, error) {
	self := directory.Entry{ID: own.ID(), Addr: own.Addr(), Process: env.self()}
	if p.size == 1 && p.root.addr == "" && !p.usesPMI() {
		return directory.New(directory.Job{Digest: directory.Digest(p.jobID)}, []directory.Entry{self}), nil
	}
	j := joiner{wireup.Client{JobID: p.jobID, Rank: p.rank, Size: p.size, Self: self}, cfg, env, p.firstOnHost, nil}
	if !p.local && p.size > cmp.Or(env.mostDirect, mostDirect) {
		j.own = own
	}
	defer j.openInbox("sennit.wireup/table")()
	var err error
	if j.Node, err = j.newNode(""); err != nil {
		return nil, err
	}
	defer wireup.CloseNode(j.Node)
	switch {
	case p.usesPMI():
		return j.wireUpByPMI(ctx, p, launcher)
	case p.root.addr != "":
		return j.registerAt(ctx, p.root.addr)
	}
	return j.wireUpAtHost(ctx, p.root)
}

// newNode makes the node of a client, a relay, a redirector or a root. It may use every interface, whatever the job
// is kept to, because the name that a launcher gives rank 0's host often leads to another network.
func (j joiner) newNode(listen string) (*sennit.Node, error) {
	cfg := j.cfg
	cfg.Listen, cfg.Interfaces, cfg.Progress = listen, "*", "block" // spinning would slow the ranks that are still starting
	made, err := j.env.newNode(cfg)
	if err == nil {
		(*node.Node)(made).UseSmallRings()
	}
	return made, err
}

// registerAt registers at a root whose full address is known.
func (j joiner) registerAt(ctx context.Context, addr string) (*directory.Table, error) {
	return j.Join(ctx, wireup.Way{Root: []string{addr}, Listen: j.newNode, Reach: func(ctx context.Context) (*sennit.Peer, error) { return j.Dial(ctx, addr) }})
}

// openInbox gives the client an inbox, if the job is to have a tree.
func (j *joiner) openInbox(name string) (remove func()) {
	if j.own == nil {
		return func() {}
	}
	j.Inbox = j.own.Space(name)
	return j.Inbox.Abort
}

// wireUpAtHost runs the wire-up when only the name of one of the job's hosts is known. Rank 0 runs the root,
// wherever it is. No rank can be sure whether the name leads to its own host, so the first rank of
// every other host runs a redirector.
func (j joiner) wireUpAtHost(ctx context.Context, r root) (*directory.Table, error) {
	var redirectors []string
	if !r.loopback {
		redirectors = wireup.RedirectorEndpoints(r.endpoints(r.host, j.JobID))
	}
	if j.Rank == 0 {
		server, err := j.openRoot(ctx, r)
		if err != nil {
			return nil, err
		}
		defer wireup.CloseNode(server)
		publishing, stop := context.WithCancel(ctx)
		var publisher sync.WaitGroup
		defer publisher.Wait()
		defer stop()
		publisher.Go(func() { j.Publish(publishing, redirectors, server.Addr()) })
		return j.serveAndRegister(ctx, server)
	}
	if j.firstOnHost && len(redirectors) > 0 {
		defer j.openRedirector(r)()
	}
	endpoints := r.endpoints(r.host, j.JobID)
	return j.Join(ctx, wireup.Way{Root: endpoints, Listen: j.newNode, Reach: func(ctx context.Context) (*sennit.Peer, error) { return j.Find(ctx, endpoints) }})
}

// openRedirector does nothing if no port is free, as most jobs need none.
func (j joiner) openRedirector(r root) (remove func()) {
	for _, endpoint := range wireup.RedirectorEndpoints(r.endpoints("", j.JobID)) {
		if node, err := j.newNode(endpoint); err == nil {
			var serving sync.WaitGroup
			serving.Go(func() { wireup.ServeRedirects(node, j.JobID) })
			return func() { wireup.CloseNode(node); serving.Wait() }
		}
	}
	return func() {}
}

func (j joiner) openRoot(ctx context.Context, r root) (*sennit.Node, error) {
	// A root for other hosts listens on every interface, since the name that they use may resolve
	// on this host to no interface, or to loopback.
	host := ""
	if r.loopback {
		host = r.host
	}
	var busy error
	for _, endpoint := range r.endpoints(host, j.JobID) {
		server, err := j.newNode(endpoint)
		if !errors.Is(err, syscall.EADDRINUSE) {
			return server, err
		}
		_, port, _ := net.SplitHostPort(endpoint)
		if err := j.CheckDuplicateRoot(ctx, net.JoinHostPort(cmp.Or(host, loopback), port)); err != nil {
			return nil, err
		}
		busy = err
	}
	return nil, fmt.Errorf("no port is free for the root; set SENNIT_ROOT to host:port with one that is: %w", busy)
}

// serveAndRegister runs the root, and registers there. When it returns, nobody depends on this process.
func (j joiner) serveAndRegister(ctx context.Context, server *sennit.Node) (*directory.Table, error) {
	peer, err := j.Dial(ctx, server.Addr())
	if err != nil {
		return nil, fmt.Errorf("reaching this process's own root: %w", err)
	}
	serving, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	defer context.AfterFunc(ctx, func() { stop(fmt.Errorf("rank 0 stopped waiting: %w", wireup.Cause(ctx))) })()
	served := make(chan error, 1)
	go func() {
		_, err := wireup.Serve(serving, server, directory.Job{Digest: directory.Digest(j.JobID)}, j.Size)
		served <- err
	}()
	table, err := j.Register(ctx, peer)
	if err != nil {
		stop(fmt.Errorf("rank 0 failed: %w", err))
	}
	<-served // the root has already sent its error, as the answer
	return table, err
}

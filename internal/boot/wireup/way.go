package wireup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

// relayPorts is how many ports a rank tries for a relay, before it goes to the root itself.
const relayPorts = 4

var errNoRelay = errors.New("the relay cannot serve this rank")

// A Way leads to a job's root.
type Way struct {
	// Root has the root's address, or the endpoints where it may be.
	Root []string
	// Reach connects the client's node to the root.
	Reach func(context.Context) (*sennit.Peer, error)
	// Listen makes a node for a relay.
	Listen func(endpoint string) (*sennit.Node, error)
}

// Join is [Client.Register] at the root that the way leads to. A client that has an inbox goes through its host's
// relay, and runs that if it is the first there. Rank 0 never does, so the root's process has no relay's work too.
func (c *Client) Join(ctx context.Context, way Way) (*directory.Table, error) {
	if c.Inbox != nil && c.Rank != 0 {
		if table, err := c.joinByRelay(ctx, way); !errors.Is(err, errNoRelay) {
			return table, err
		}
	}
	root, err := way.Reach(ctx)
	if err != nil {
		return nil, err
	}
	return c.Register(ctx, root)
}

// relayIdentity stands for the job's at a relay. It covers all that the root would check, so a relay has no need to.
func (c *Client) relayIdentity(root []string) string {
	return fmt.Sprintf("relay %d %d %q %q", directory.Version, c.Size, c.JobID, root)
}

func (c *Client) joinByRelay(ctx context.Context, way Way) (*directory.Table, error) {
	local := *c
	local.JobID = c.relayIdentity(way.Root)
	for _, port := range Ports(local.JobID)[:relayPorts] {
		suffix := fmt.Sprint(":", port)
		if slices.ContainsFunc(way.Root, func(endpoint string) bool { return strings.HasSuffix(endpoint, suffix) }) {
			continue // the root may want it
		}
		endpoint := "127.0.0.1" + suffix
		node, err := way.Listen(endpoint)
		if err == nil {
			return c.relay(ctx, way, node, directory.Digest(local.JobID))
		} else if !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
		if peer, a := local.askRelay(ctx, endpoint); peer != nil {
			return local.registerAtRelay(ctx, peer, a)
		}
	}
	return nil, errNoRelay
}

// askRelay gives nil unless this job's relay is at the endpoint, and still takes ranks.
func (c *Client) askRelay(ctx context.Context, endpoint string) (*sennit.Peer, answer) {
	ctx, cancel := context.WithTimeout(ctx, busyPortTime)
	defer cancel()
	peer, err := c.Node.TryDial(ctx, endpoint)
	if err != nil {
		return nil, answer{}
	}
	a, err := c.exchange(ctx, peer, tagAsk, c.request())
	if err != nil || a.Status != statusOpen && a.Status != statusSearching {
		peer.Abort()
		return nil, a
	}
	return peer, a
}

// registerAtRelay leaves it to the rank to find out why, if the relay never reaches the root.
func (c *Client) registerAtRelay(ctx context.Context, relay *sennit.Peer, a answer) (*directory.Table, error) {
	name := fmt.Sprintf("this host's relay (rank %d)", a.Relay)
	if a.Status == statusSearching {
		if a, err := c.receive(ctx, relay); err != nil || a.Status != statusOpen {
			relay.Abort()
			return nil, errNoRelay
		}
	}
	a, err := c.await(ctx, relay, name, c.request(), nil)
	if errors.Is(err, sennit.ErrPeerClosed) || err == nil && a.Status == statusOtherJob {
		return nil, errNoRelay // it served an earlier wire-up, or had finished
	} else if err != nil {
		return nil, err
	}
	return c.conclude(ctx, relay, a)
}

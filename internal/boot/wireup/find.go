package wireup

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
)

const (
	// Derived ports lie below those that Linux and macOS hand out, and Kubernetes' node ports.
	leastPort, portCount = 20000, 10000
	portsTried           = 8

	// The root is nearly always at the first endpoint, so each later one is tried only after this.
	stagger    = 100 * time.Millisecond
	leastPause = 2 * time.Millisecond
	mostPause  = 500 * time.Millisecond

	// busyPortTime bounds the wait for an answer from a busy port, whose owner may never speak.
	busyPortTime = 2 * time.Second

	// A node of another wire version cannot be asked which job it serves. If it holds one of the endpoints
	// for versionTime, and no root appears at another, it is taken to be the root, and the search fails.
	versionTime = 2 * time.Second
)

var errSilent = errors.New("no answer")

// Ports gives the ports at which a job's root may be, in the order in which it tries to take them.
func Ports(jobID string) []int {
	sum := sha256.Sum256([]byte(jobID))
	first := int(binary.BigEndian.Uint32(sum[:]) % portCount)
	ports := make([]int, portsTried)
	for i := range ports {
		const stride = 1237 // far enough to leave a block of busy ports
		ports[i] = leastPort + (first+i*stride)%portCount
	}
	return ports
}

// Find waits for the job's root, or a redirector to it, to be at one of the endpoints, each a "host:port".
// It passes over whatever else listens there, and fails once every endpoint is held by something else.
func (c *Client) Find(ctx context.Context, endpoints []string) (*sennit.Peer, error) {
	var redirectErr error
	for {
		root, addr, err := c.search(ctx, endpoints)
		if err != nil && redirectErr != nil && ctx.Err() != nil {
			return nil, fmt.Errorf("%w; the root (rank 0) never answered at its own address: %w", Cause(ctx), redirectErr)
		} else if addr == "" {
			return root, err
		}
		// The redirector may be that of an earlier wire-up, so a failure is not final.
		if root, err = c.ask(ctx, addr); err == nil {
			return root, nil
		} else if redirectErr == nil || ctx.Err() == nil {
			redirectErr = err
		}
		sleep(ctx, stagger)
	}
}

// search gives the root, or else its address as a redirector has it.
func (c *Client) search(ctx context.Context, endpoints []string) (root *sennit.Peer, addr string, err error) {
	searching, stop := context.WithCancel(ctx)
	defer stop()
	var mu sync.Mutex
	errs := slices.Repeat([]error{errSilent}, len(endpoints))
	var searches sync.WaitGroup
	for i, endpoint := range endpoints {
		searches.Go(func() {
			var otherVersion time.Time // when that was first found here
			for wait, pause := time.Duration(i)*stagger, leastPause; sleep(searching, wait); wait, pause = pause, longer(pause) {
				peer, err := c.ask(searching, endpoint)
				if !errors.Is(err, handshake.ErrVersion) {
					otherVersion = time.Time{}
				} else if otherVersion.IsZero() {
					otherVersion = time.Now()
				}
				mu.Lock()
				var redirector *redirectError
				if err == nil {
					root = peer
				} else if errors.As(err, &redirector) && redirector.root != "" {
					addr = redirector.root
				} else if searching.Err() == nil {
					errs[i] = err
				}
				hopeless := !slices.ContainsFunc(errs, mayChange) || !otherVersion.IsZero() && time.Since(otherVersion) > versionTime
				if root != nil || addr != "" || hopeless {
					stop()
				}
				mu.Unlock()
			}
		})
	}
	searches.Wait()

	best := bestError(errs)
	switch {
	case root != nil:
		return root, "", nil
	case addr != "":
		return nil, addr, nil
	case ctx.Err() == nil:
		return nil, "", fmt.Errorf("cannot join at %s: %w", endpoints[best], errs[best])
	case errors.Is(errs[best], sennit.ErrRejected):
		return nil, "", fmt.Errorf("%w; the root (rank 0), if that is what listens at %s, would not have this rank: %w", Cause(ctx), endpoints[best], errs[best])
	}
	return nil, "", fmt.Errorf("%w; the root (rank 0) never answered at %s: %w", Cause(ctx), strings.Join(endpoints, ", "), errs[best])
}

// mayChange reports whether the root may yet come to an endpoint that gave this error.
func mayChange(err error) bool {
	return !errors.Is(err, errOtherJob) && !errors.Is(err, sennit.ErrRejected) && !errors.Is(err, handshake.ErrNotSennit)
}

// bestError returns the index of the error that best explains a failed search.
func bestError(errs []error) int {
	for _, kind := range []error{handshake.ErrVersion, sennit.ErrRejected, errOtherJob} {
		if at := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, kind) }); at >= 0 {
			return at
		}
	}
	return 0
}

// ask gives the peer at an endpoint, if that is the job's root and still waits for ranks.
func (c *Client) ask(ctx context.Context, endpoint string) (*sennit.Peer, error) {
	peer, err := c.Node.TryDial(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	a, err := c.exchange(ctx, peer, tagAsk, c.request())
	if err != nil {
		peer.Abort()
		return nil, err
	}
	if a.Status != statusOpen {
		return nil, c.failure(ctx, a)
	}
	return peer, nil
}

// CheckDuplicateRoot is called by a rank 0 that finds a port busy. If a root there waits for a job with the same
// identity, the other ranks could not tell the two apart, so CheckDuplicateRoot makes both jobs fail.
func (c *Client) CheckDuplicateRoot(ctx context.Context, endpoint string) error {
	asking, cancel := context.WithTimeout(ctx, busyPortTime)
	defer cancel()
	duplicate, err := c.ask(asking, endpoint)
	if err != nil {
		return nil
	}
	_, _ = c.exchange(asking, duplicate, tagDuplicate, c.request()) // this job fails whether or not the other hears
	return fmt.Errorf("two processes claim to be rank 0: the other waits at %s (%s)", endpoint, identityHint)
}

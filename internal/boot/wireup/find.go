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

	// The root is nearly always at the first place, so each later one is tried only after this.
	stagger    = 100 * time.Millisecond
	leastPause = 2 * time.Millisecond
	mostPause  = 500 * time.Millisecond

	// rivalTime bounds the wait for a busy port, whose owner may never speak.
	rivalTime = 2 * time.Second

	// versionTime is how long a node of another version may hold one of several places, with no root
	// at the others, before it is taken for the root. It cannot be asked whose it is.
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

// Find waits for the job's root, or a signpost to it, to be at one of the places, each a "host:port".
// It passes over whatever else listens there, and fails once every place is held by something else.
func (v *Visitor) Find(ctx context.Context, places []string) (*sennit.Peer, error) {
	var astray error
	for {
		root, addr, err := v.search(ctx, places)
		if err != nil && astray != nil && ctx.Err() != nil {
			return nil, fmt.Errorf("%w; the root (rank 0) never answered at its own address: %w", Ended(ctx), astray)
		} else if addr == "" {
			return root, err
		}
		// The signpost may be that of an earlier meeting, so a failure is not final.
		if root, err = v.ask(ctx, addr); err == nil {
			return root, nil
		} else if astray == nil || ctx.Err() == nil {
			astray = err
		}
		sleep(ctx, stagger)
	}
}

// search gives the root, or else its address as a signpost has it.
func (v *Visitor) search(ctx context.Context, places []string) (root *sennit.Peer, addr string, err error) {
	searching, stop := context.WithCancel(ctx)
	defer stop()
	var mu sync.Mutex
	errs := slices.Repeat([]error{errSilent}, len(places))
	var searches sync.WaitGroup
	for i, place := range places {
		searches.Go(func() {
			var otherVersion time.Time // when that was first found here
			for wait, pause := time.Duration(i)*stagger, leastPause; sleep(searching, wait); wait, pause = pause, longer(pause) {
				peer, err := v.ask(searching, place)
				if !errors.Is(err, handshake.ErrVersion) {
					otherVersion = time.Time{}
				} else if otherVersion.IsZero() {
					otherVersion = time.Now()
				}
				mu.Lock()
				var signpost *signpostError
				if err == nil {
					root = peer
				} else if errors.As(err, &signpost) && signpost.root != "" {
					addr = signpost.root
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

	telling := mostTelling(errs)
	switch {
	case root != nil:
		return root, "", nil
	case addr != "":
		return nil, addr, nil
	case ctx.Err() == nil:
		return nil, "", fmt.Errorf("cannot join at %s: %w", places[telling], errs[telling])
	case errors.Is(errs[telling], sennit.ErrRejected):
		return nil, "", fmt.Errorf("%w; the root (rank 0), if that is what listens at %s, would not have this rank: %w", Ended(ctx), places[telling], errs[telling])
	}
	return nil, "", fmt.Errorf("%w; the root (rank 0) never answered at %s: %w", Ended(ctx), strings.Join(places, ", "), errs[telling])
}

// mayChange reports whether the root may yet come to a place that gave this error.
func mayChange(err error) bool {
	return !errors.Is(err, errOtherJob) && !errors.Is(err, sennit.ErrRejected) && !errors.Is(err, handshake.ErrNotSennit)
}

func mostTelling(errs []error) int {
	for _, kind := range []error{handshake.ErrVersion, sennit.ErrRejected, errOtherJob} {
		if at := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, kind) }); at >= 0 {
			return at
		}
	}
	return 0
}

func longer(pause time.Duration) time.Duration { return min(pause+pause/2, mostPause) }

// ask gives the peer at a place, if that is the job's root and still waits for ranks.
func (v *Visitor) ask(ctx context.Context, place string) (*sennit.Peer, error) {
	peer, err := v.Node.TryDial(ctx, place)
	if err != nil {
		return nil, err
	}
	a, err := v.exchange(ctx, peer, tagAsk)
	if err != nil {
		peer.Abort()
		return nil, err
	}
	if a.Status != statusOpen {
		return nil, v.failure(ctx, a)
	}
	return peer, nil
}

// CheckRival is for a rank 0 that finds a place busy. If a root there waits for a job with the same
// identity, the other ranks could not tell the two apart, so both jobs fail.
func (v *Visitor) CheckRival(ctx context.Context, place string) error {
	asking, cancel := context.WithTimeout(ctx, rivalTime)
	defer cancel()
	rival, err := v.ask(asking, place)
	if err != nil {
		return nil
	}
	_, _ = v.exchange(asking, rival, tagRival) // this job fails whether or not the other hears
	return fmt.Errorf("two processes claim to be rank 0: the other waits at %s (%s)", place, identityHint)
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

package rendezvous

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
)

const (
	// Derived ports lie below those that Linux and macOS hand out, and Kubernetes' node ports.
	leastPort, portCount = 20000, 10000
	portsTried           = 8

	// The root is nearly always at the first place, so each later one is tried only after this.
	stagger   = 100 * time.Millisecond
	mostPause = 500 * time.Millisecond

	// rivalTime bounds the wait for a busy port, whose owner may never speak.
	rivalTime = 2 * time.Second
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

// Find waits for the job's root to be at one of the places, each a "host:port". It passes over
// whatever else listens there. With only one place, another job or secret there is an error.
func (v *Visitor) Find(ctx context.Context, places []string) (*sennit.Peer, error) {
	searching, stop := context.WithCancel(ctx)
	defer stop()
	roots, errs := make([]*sennit.Peer, len(places)), make([]error, len(places))
	var searches sync.WaitGroup
	for i, place := range places {
		searches.Go(func() {
			errs[i] = errSilent
			pause := 2 * time.Millisecond
			for wait := time.Duration(i) * stagger; sleep(searching, wait); wait = pause {
				root, err := v.ask(searching, place)
				if err == nil || searching.Err() == nil {
					roots[i], errs[i] = root, err
				}
				if err == nil || len(places) == 1 && foreign(err) {
					stop()
				}
				pause = min(pause+pause/2, mostPause)
			}
		})
	}
	searches.Wait()

	for _, root := range roots {
		if root != nil {
			return root, nil
		}
	}
	if ctx.Err() == nil {
		return nil, fmt.Errorf("the root at %s: %w", places[0], errs[0])
	}
	telling := 0
	for i := len(errs) - 1; i >= 0; i-- {
		if errors.Is(errs[i], sennit.ErrRejected) {
			telling = i
		}
	}
	return nil, fmt.Errorf("%w; the root (rank 0) never answered at %s: %w", Ended(ctx), strings.Join(places, ", "), errs[telling])
}

func foreign(err error) bool {
	return errors.Is(err, errOtherJob) || errors.Is(err, sennit.ErrRejected)
}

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

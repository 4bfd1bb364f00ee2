package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
)

func serveCalls(node *sennit.Node) error {
	server := call.NewServer(node, call.Config{})
	server.Handle("reverse", func(_ context.Context, request []byte) ([]byte, error) {
		slices.Reverse(request)
		return request, nil
	})
	// If a cancellation does not reach this one, its goroutine shows as growth.
	server.Handle("wait", func(ctx context.Context, _ []byte) ([]byte, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	// Each request is the number of those that its caller has made before.
	counts := map[*sennit.Peer]uint64{}
	server.Handle("count", func(ctx context.Context, request []byte) ([]byte, error) {
		caller := call.Caller(ctx)
		if got := binary.LittleEndian.Uint64(request); got != counts[caller] {
			return nil, fmt.Errorf("request %d came in the place of %d", got, counts[caller])
		}
		counts[caller]++
		return nil, nil
	}, call.Serial())
	return server.Start()
}

// A caller makes calls to one peer.
type caller struct {
	*call.Client
	counted uint64
}

// once makes a call that may be cancelled.
func (c *caller) once(rng *rand.Rand) error {
	request := draw(rng, mostBytes/4)
	defer pace(2 * request.size)
	ctx, cancel := shortDeadline(rng)
	defer cancel()
	name := "reverse"
	switch rng.IntN(4) {
	case 0:
		name = "wait"
	case 1, 2:
		ctx = forever
	}
	reply, err := c.Call(ctx, name, request.bytes())
	switch {
	case ctx != forever && errors.Is(err, context.DeadlineExceeded):
		return nil
	case err != nil:
		return err
	case name == "wait":
		return errors.New("a call that only waits for its cancellation has succeeded")
	}
	slices.Reverse(reply)
	return request.check(reply)
}

// count sends one-way messages and then a call, each of which must run once, in order.
func (c *caller) count(rng *rand.Rand) error {
	next := func() []byte {
		c.counted++
		return binary.LittleEndian.AppendUint64(nil, c.counted-1)
	}
	for range rng.IntN(400) >> rng.IntN(8) {
		if err := c.Notify(forever, "count", next()); err != nil {
			return err
		}
	}
	_, err := c.Call(forever, "count", next())
	return errors.Join(err, c.Flush(forever))
}

package measure

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sennit-go/sennit"
)

// Loopback gives the settings for nodes that talk only to each other, on this host. They have a
// secret of their own, and variables that would lead them off the loopback interface are overruled.
func Loopback(transport, progress string) sennit.Config {
	config := sennit.Config{Listen: "127.0.0.1:0", Transports: transport, Progress: progress, Secret: rand.Text()}
	if os.Getenv("SENNIT_INTERFACES") != "" {
		config.Interfaces = "127.0.0.1"
	}
	if os.Getenv("SENNIT_ADVERTISE") != "" {
		config.Advertise = "127.0.0.1"
	}
	return config
}

// orders tell a child whom to dial, and with which settings.
type orders struct {
	Addr, Listen, Transports, Progress, Secret, Interfaces, Advertise string
}

func ordersFor(node *sennit.Node, c sennit.Config) orders {
	return orders{node.Addr(), c.Listen, c.Transports, c.Progress, c.Secret, c.Interfaces, c.Advertise}
}

func (o orders) config() sennit.Config {
	return sennit.Config{
		Listen: o.Listen, Transports: o.Transports, Progress: o.Progress,
		Secret: o.Secret, Interfaces: o.Interfaces, Advertise: o.Advertise,
	}
}

// Local runs plan between this process and a second one: this program again, with args, which must
// lead it to call [Second]. That process has ended by the time Local returns.
func Local(ctx context.Context, config sennit.Config, args []string, plan Plan, starting func(Case)) ([]Result, error) {
	node, err := sennit.New(config)
	if err != nil {
		return nil, err
	}
	defer Drop(node)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	exited := make(chan error, 1)
	go func() {
		err := RunChild(ctx, args, ordersFor(node, config), nil)
		if err != nil && ctx.Err() == nil {
			exited <- fmt.Errorf("the second process failed: %w", err)
			cancel()
		}
		close(exited)
	}()

	results, err := leadLocal(ctx, node, plan, starting)
	// A process that has gone, or has been seen to, has the better story to tell.
	if err != nil && !errors.Is(err, sennit.ErrPeerLost) && !errors.Is(err, sennit.ErrPeerClosed) {
		cancel()
	}
	defer time.AfterFunc(closeTime, cancel).Stop()
	if failure := <-exited; failure != nil {
		return nil, failure
	}
	return results, err
}

func leadLocal(ctx context.Context, node *sennit.Node, plan Plan, starting func(Case)) ([]Result, error) {
	peer, err := node.Accept(ctx)
	if err != nil {
		return nil, err
	}
	results, err := Lead(ctx, peer, plan, starting)
	if err != nil {
		return nil, err
	}
	return results, Close(ctx, node)
}

// Second is the other process of [Local]. It returns when lifeline, its standard input, ends, which
// is how it learns that the first was killed.
func Second(ctx context.Context, lifeline io.Reader) error {
	var o orders
	ctx, cancel, err := takeOrders(ctx, lifeline, &o)
	if err != nil {
		return err
	}
	defer cancel()
	node, err := sennit.New(o.config())
	if err != nil {
		return err
	}
	defer Drop(node)
	if _, err := node.TryDial(ctx, o.Addr); err != nil {
		return err
	}
	if err := Follow(ctx, node); err != nil {
		return err
	}
	return Close(ctx, node)
}

const closeTime = 30 * time.Second

// Close closes a node, with a limit on the wait for a peer that has frozen.
func Close(ctx context.Context, node *sennit.Node) error {
	ctx, cancel := context.WithTimeout(ctx, closeTime)
	defer cancel()
	return node.Close(ctx)
}

// Drop frees a node without waiting. It is for after a failure, and does nothing after [Close].
func Drop(node *sennit.Node) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = node.Close(ctx) // the failure that came first is the one to report
}

package measure

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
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

// Local runs plan between this process and a second one: this program again, with args, which must
// lead it to call [Child]. That process has ended by the time Local returns.
func Local(ctx context.Context, config sennit.Config, args []string, plan Plan, starting func(Case)) ([]Result, error) {
	node, err := sennit.New(config)
	if err != nil {
		return nil, err
	}
	defer CloseNow(node)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	exited := make(chan error, 1)
	go func() {
		err := RunChild(ctx, args, setup{Config: config, Addr: node.Addr()}, nil)
		if err != nil && ctx.Err() == nil {
			exited <- fmt.Errorf("the second process failed: %w", err)
			cancel()
		}
		close(exited)
	}()

	results, err := leadLocal(ctx, node, plan, starting)
	// If the second process has gone, it is left to exit by itself, since its own error says more.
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

// runFollower is the second process of [Local].
func (s setup) runFollower(ctx context.Context) error {
	node, err := sennit.New(s.Config)
	if err != nil {
		return err
	}
	defer CloseNow(node)
	if _, err := node.TryDial(ctx, s.Addr); err != nil {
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

// CloseNow frees a node without waiting for its peers. It does nothing to one that is closed.
func CloseNow(node *sennit.Node) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = node.Close(ctx) // it can only report that it did not wait
}

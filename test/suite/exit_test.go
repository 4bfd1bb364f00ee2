package suite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit"
)

// waysToSend each send a message and see its result.
var waysToSend = []func(c *child, message []byte) error{
	func(c *child, m []byte) error { return c.peer.Send(c.ctx, 1, m) },
	func(c *child, m []byte) error { return c.node.Space("").SendParts(c.ctx, c.peer, 1, m[:1], m[1:]) },
	func(c *child, m []byte) error { return errOf(afterBurst(c, m).Wait(c.ctx)) },
	func(c *child, m []byte) error { return sennit.WaitAll(c.ctx, []sennit.Request{afterBurst(c, m)}) },
	func(c *child, m []byte) error {
		_, _, err := sennit.WaitAny(c.ctx, []sennit.Request{afterBurst(c, m)})
		return err
	},
	func(c *child, m []byte) error {
		for r := afterBurst(c, m); ; {
			if _, done, err := r.Test(); done {
				return err
			}
		}
	},
	func(c *child, m []byte) error {
		q, err := c.node.NewQueue()
		if err != nil {
			return err
		}
		defer q.Close()
		var result [1]sennit.Completion
		return errors.Join(q.Add(afterBurst(c, m), 0), errOf(q.Wait(c.ctx, result[:])), result[0].Err)
	},
}

// afterBurst starts a send that is gathered with those before it.
func afterBurst(c *child, message []byte) sennit.Request {
	for range 3 {
		c.peer.StartSend(2, nil)
	}
	return c.peer.StartSend(1, message)
}

var dyingSender = newRole("dying sender", func(c *child) error {
	for i := range c.Args[1] {
		if err := waysToSend[c.Args[0]](c, payload(i, c.Args[2])); err != nil {
			return err
		}
	}
	return syscall.Kill(os.Getpid(), syscall.SIGKILL)
})

func TestAKillAfterASendLosesNothing(t *testing.T) {
	for _, link := range [][2]string{{"", "auto"}, {"tcp", "auto"}, {"tcp", "always"}} {
		t.Setenv("SENNIT_ENCRYPT", link[1])
		for way := range waysToSend {
			for _, size := range []int{tiny, 16000} {
				t.Run(fmt.Sprint(link, way, size), func(t *testing.T) {
					const messages = 100
					p := setup{Transport: link[0]}.spawn(t, dyingSender, way, messages, size)
					for i := range messages {
						must(t, receive(p.ctx, p.peer, 1, i, size))
					}
				})
			}
		}
	}
}

var frozenReceiver = newRole("frozen receiver", func(c *child) error {
	for i := 0; ; i++ {
		if i == c.Args[0] {
			c.say("warm")
		}
		if err := receive(c.ctx, c.peer, 1, i, c.Args[1]); errors.Is(err, sennit.ErrPeerLost) {
			c.say(i)
			return nil
		} else if err != nil {
			return err
		}
	}
})

// The sender's kernel has room for far more than the frozen receiver's has. An abort, like a kill,
// drops all that is still on this side.
func TestASendWaitsWhileItsMessageIsStillHere(t *testing.T) {
	const warmUp, size = 1000, 16000 // for a large window of credit
	for _, mode := range []string{"auto", "always"} {
		t.Setenv("SENNIT_ENCRYPT", mode)
		p := setup{Transport: "tcp"}.spawn(t, frozenReceiver, warmUp, size)
		sent := 0
		for ; sent < warmUp; sent++ {
			must(t, p.peer.Send(p.ctx, 1, payload(sent, size)))
		}
		p.hear()
		p.freeze()
		var err error
		for ; err == nil; sent++ {
			err = p.peer.Send(brief(t), 1, payload(sent, size))
		}
		is(t, err, context.DeadlineExceeded)
		p.peer.Abort()
		p.thaw()
		if got := p.hearNumber(); got < sent-1 {
			t.Errorf("%d sends returned nil, and %d messages arrived", sent-1, got)
		}
	}
}

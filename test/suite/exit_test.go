package suite

import (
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

// killedLinks are values of SENNIT_TRANSPORTS and SENNIT_ENCRYPT.
var killedLinks = [][2]string{{"", "auto"}, {"tcp", "auto"}, {"tcp", "always"}}

func TestAKillAfterASendLosesNothing(t *testing.T) {
	for _, link := range killedLinks {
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

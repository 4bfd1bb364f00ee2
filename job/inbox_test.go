package job

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

// Rank 3 is connected to nobody, and can hear only from the rank before it that is still there.
func TestANoticeOutlivesRanksThatLeaveAsItComes(t *testing.T) {
	for after := time.Duration(0); after < 3*time.Millisecond; after += 50 * time.Microsecond {
		inSim(t, 4, func(c *cluster) {
			c.processes[2].Kill()
			c.all(func(ctx context.Context, g *Group) error {
				switch g.Rank() {
				case 0:
					g.Revoke()
				case 1:
					time.Sleep(after)
				case 3:
					if err := matches(failure(g.Recv(ctx, AnySource, 1, nil)), ErrRevoked); err != nil {
						return fmt.Errorf("with rank 1 leaving after %v: %w", after, err)
					}
				}
				return g.Leave(ctx)
			})
		})
	}
}

// longNotice is too long to go whole, as any control message is when the receiver's buffer is full.
func longNotice(text string) []byte {
	return fmt.Appendf(nil, `{"revoke": {"rank": 1, "text": %q}}%s`, text, strings.Repeat(" ", 100<<10))
}

func controlSpace(g *Group) *sennit.Space { return g.Node().Space("sennit/job/control") }

// controlPeer gives rank 1's connection to rank 0, with credit for control messages.
func controlPeer(c *cluster) *sennit.Peer {
	g := c.groups[1]
	p := must(g.Peer(c.Context(), 0))
	if err := errors.Join(controlSpace(g).Send(c.Context(), p, 0, []byte("{}")), p.Flush(c.Context())); err != nil {
		c.Fatal(err)
	}
	return p
}

func TestARankThatStallsInMidMessageDelaysNoOther(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		controlSpace(c.groups[1]).StartSend(controlPeer(c), 0, longNotice("never finished"))
		time.Sleep(50 * time.Microsecond) // it is announced, and not yet pulled
		defer c.processes[1].Pause()()
		time.Sleep(time.Second)
		c.groups[2].Revoke()
		ctx, cancel := context.WithTimeout(c.Context(), patience)
		defer cancel()
		if err := says(failure(c.groups[0].Recv(ctx, AnySource, 1, nil)), "it called Revoke"); err != nil {
			c.Error(err)
		}
	})
}

func TestOneRanksControlMessagesKeepTheirOrder(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		p, control := controlPeer(c), controlSpace(c.groups[1])
		control.StartSend(p, 0, longNotice("the first"))
		control.StartSend(p, 0, []byte(`{"revoke": {"rank": 1, "text": "the second"}}`))
		ctx, cancel := context.WithTimeout(c.Context(), patience)
		defer cancel()
		if err := says(failure(c.groups[0].Recv(ctx, AnySource, 1, nil)), "the first"); err != nil {
			c.Error(err)
		}
	})
}

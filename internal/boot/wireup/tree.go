package wireup

import (
	"context"
	"errors"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

// fanOut is how many ranks each hands the table to.
const fanOut = 3

// The tree that the table goes down has the ranks in a row, host by host, so that few of its branches
// cross the network. A span of that row is a subtree: its first rank hands the table to the first
// of each of fanOut equal parts of the rest.
type span struct{ first, end int }

func (s span) children() (parts []span) {
	// Rank 0 has one child, as its process may have the root's work too.
	count, rest := fanOut, s.end-s.first-1
	if s.first == 0 {
		count = 1
	}
	for i := range count {
		if part := (span{s.first + 1 + rest*i/count, s.first + 1 + rest*(i+1)/count}); part.first < part.end {
			parts = append(parts, part)
		}
	}
	return parts
}

// subtree gives the span that a rank heads.
func subtree(table *directory.Table, rank int) span {
	hosts, host := table.Hosts(), table.Host(rank)
	place := hosts[host].Index(rank)
	for i := range host {
		place += hosts[i].Len()
	}
	s := span{0, table.Len()}
	for s.first != place {
		for _, part := range s.children() {
			if part.first <= place {
				s = part
			}
		}
	}
	return s
}

func (s span) head(table *directory.Table) (rank int) {
	hosts, place := table.Hosts(), s.first
	for ; place >= hosts[0].Len(); hosts = hosts[1:] {
		place -= hosts[0].Len()
	}
	return hosts[0].At(place)
}

// passOn hands the table to this rank's children. Meanwhile it hangs up on those who were to bring it.
func (c *Client) passOn(ctx context.Context, registeredAt *sennit.Peer, a answer, table *directory.Table) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	var work sync.WaitGroup
	work.Go(func() { _ = registeredAt.Close(ctx) }) // nothing that was sent matters any more
	work.Go(func() { _ = a.from.Close(ctx) })
	var descend func(span)
	descend = func(s span) {
		for _, part := range s.children() {
			work.Go(func() {
				if gone := hand(ctx, c.Node, table.At(part.head(table)).Addr, c.Inbox.Name(), a.data); gone && ctx.Err() == nil {
					descend(part)
				}
			})
		}
	}
	descend(subtree(table, c.Rank))
	work.Wait()
}

// hand puts an answer into a rank's inbox. It reports whether that rank seems to have gone.
func hand(ctx context.Context, from *sennit.Node, addr, inbox string, data []byte) (gone bool) {
	peer, err := from.TryDial(ctx, addr)
	if err != nil {
		return true
	}
	err = from.Space(inbox).SendSync(ctx, peer, tagAnswer, data)
	_ = peer.Close(ctx) // the rank has the answer, or gets it in another way
	return errors.Is(err, sennit.ErrPeerLost)
}

// watchInbox waits in the background for an answer to be handed over, and then calls came. The channel is
// closed once it has stopped.
func (c *Client) watchInbox(ctx context.Context, came func()) <-chan answer {
	handed := make(chan answer, 1)
	if c.Inbox == nil {
		close(handed)
		return handed
	}
	c.Inbox.IgnoreGaps()
	go func() {
		defer close(handed)
		a, err := c.receiveIn(ctx, c.Inbox, nil)
		for errors.Is(err, sennit.ErrPeerLost) && ctx.Err() == nil { // its sender died halfway
			a, err = c.receiveIn(ctx, c.Inbox, nil)
		}
		if err == nil {
			handed <- a
			came()
		}
	}()
	return handed
}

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

// passOn hands the table to this rank's children. It hangs up on the rank that brought it only once they have it,
// so that one can serve them if this one dies or is stopped first.
func (c *Client) passOn(ctx context.Context, registeredAt *sennit.Peer, a answer, table *directory.Table) {
	ctx, cancel := outlast(ctx, grace)
	defer cancel()
	var work, sending sync.WaitGroup
	var descend func(s span, sent func())
	descend = func(s span, sent func()) {
		for _, part := range s.children() {
			work.Go(func() {
				if !handDown(ctx, c.Node, table.At(part.head(table)).Addr, c.Inbox.Name(), a.data, sent) && ctx.Err() == nil {
					descend(part, func() {})
				}
			})
		}
	}
	own := subtree(table, c.Rank)
	sending.Add(len(own.children()))
	descend(own, sending.Done)
	hangUp := func(p *sennit.Peer) {
		brief, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = p.Close(brief) // nothing that was sent matters any more
	}
	if registeredAt != a.from {
		work.Go(func() { hangUp(registeredAt) })
	}
	sending.Wait()
	hangUp(a.from)
	work.Wait()
}

// handDown puts the table into a rank's inbox, and calls sent once that has worked or failed. It reports
// whether the rank has then hung up in good time, which says that its children have the table too.
func handDown(ctx context.Context, from *sennit.Node, addr, inbox string, data []byte, sent func()) (served bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	peer, err := from.TryDial(ctx, addr)
	if err == nil {
		defer peer.Abort()
		err = from.Space(inbox).SendSync(ctx, peer, tagAnswer, data)
	}
	if sent(); err == nil {
		select {
		case <-peer.Done():
			err = peer.Err()
		case <-ctx.Done():
		}
	}
	return errors.Is(err, sennit.ErrPeerClosed) // its inbox is closed if it has had the table in another way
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

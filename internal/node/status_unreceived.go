package node

import (
	"fmt"
	"runtime"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

// censusStep is how many messages a report looks at before it lets go of the lock.
const censusStep = 1024

// addUnreceived counts the messages that wait for a receive. It takes the lock in short turns.
func (n *Node) addUnreceived(r *inspect.Node) {
	n.lock.Lock()
	census := n.core.StartCensus()
	n.lock.Unlock()
	t := tally{report: r, rows: map[tallyKey]int{}, tags: map[tallyKey]int{}}
	var batch []proto.Unreceived
	for !census.Done() {
		n.lock.Lock()
		batch = census.Step(batch[:0], censusStep)
		n.lock.Unlock()
		runtime.Gosched() // for whoever waits for the lock, if there is one processor
		for i := range batch {
			t.add(&batch[i])
		}
	}
	r.UnreceivedPartial = census.Partial
}

// A tally sums messages into a report's rows. One sender's many tags cannot crowd out the other senders.
type tally struct {
	report *inspect.Node
	rows   map[tallyKey]int // indexes into report.Unreceived
	tags   map[tallyKey]int // how many rows a sender has in a space, under the tag 0
}

type tallyKey struct {
	space uint64
	peer  wire.ID
	tag   uint64
}

func (t *tally) add(m *proto.Unreceived) {
	r, key, sender := t.report, tallyKey{m.SpaceID, m.Peer, m.Tag}, tallyKey{m.SpaceID, m.Peer, 0}
	at, listed := t.rows[key]
	if !listed {
		if len(r.Unreceived) == inspect.MostUnreceived || t.tags[sender] == inspect.MostUnreceivedTags {
			r.UnreceivedOmitted++
			return
		}
		row := inspect.Unreceived{Space: m.Space, Opened: m.Opened, Peer: m.Peer, Tag: m.Tag}
		if !m.Opened {
			row.Space = fmt.Sprintf("#%016x", m.SpaceID)
		}
		at, r.Unreceived = len(r.Unreceived), append(r.Unreceived, row)
		t.rows[key] = at
		t.tags[sender]++
	}
	row := &r.Unreceived[at]
	row.Messages++
	row.Bytes += uint64(m.Len)
	if m.Announced {
		row.Announced++
	}
}

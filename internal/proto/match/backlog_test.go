package match

import "testing"

const backlog = 50_000

// A message is passed over by being entered in a table, so the entries made are the work done.
func TestMaskedLookUpsPassOverEachMessageOnce(t *testing.T) {
	for name, pattern := range map[string]func(i uint64) Pattern{
		"one peer, any tag":  func(uint64) Pattern { return Pattern{Peer: 2, Ignore: ^uint64(0)} },
		"one peer, low bits": func(i uint64) Pattern { return Pattern{Peer: 2, Tag: (2*backlog - 1 - i) << 8, Ignore: 0xff} },
		"any peer, low bits": func(i uint64) Pattern { return Pattern{Tag: (2*backlog - 1 - i) << 8, Ignore: 0xff} },
	} {
		var waiting Waiting[message]
		for i := range uint64(2 * backlog) {
			m := &message{}
			m.place.Value = m
			waiting.Stamp(&m.place, 1+i/backlog, i<<8|i&0xff)
			waiting.Add(&m.place)
		}
		passed := uint64(0)
		for i := range uint64(backlog) {
			m := waiting.Find(pattern(i))
			if m == nil || m.place.byPeer.peer != 2 || len(waiting.masked) != 1 {
				t.Fatalf("%s: look-up %d gave %+v, with %d indexes", name, i, m, len(waiting.masked))
			}
			waiting.Remove(&m.place)
			if next := waiting.masked[0].next; next != nil {
				if next.order < passed {
					t.Fatalf("%s: the scan went back from message %d to %d", name, passed, next.order)
				}
				passed = next.order
			}
		}
		for m := waiting.arrivals.Front(); m != nil; m = m.arrival.Next() {
			if m.entries == nil || m.entries.next != nil {
				t.Fatalf("%s: message %d was not entered once", name, m.order)
			}
		}
	}
}

func TestFinishedReceivesKeepNothingAlive(t *testing.T) {
	var posted Posted[receive]
	receives := make([]receive, 2*backlog)
	for i := range receives {
		receives[i].place.Value = &receives[i]
		posted.Add(&receives[i].place, Pattern{Peer: 1, Tag: uint64(i), Ignore: uint64(i%20) << 32})
	}
	for i := range uint64(backlog) { // unindexed
		posted.Take(1, i)
	}
	posted.List(1)
	for i := range uint64(backlog - 1) { // indexed, and one stays
		posted.Take(1, 2*backlog-1-i)
	}
	for i := range receives {
		if r := &receives[i].place; i != backlog && (r.next != nil || r.node.next != nil || r.named.next != nil || r.shape != nil) {
			t.Fatalf("receive %d still points to others", i)
		}
	}
	if posted.Len() != 1 || len(posted.shapes) > keptShapes {
		t.Errorf("%d receives have %d shapes", posted.Len(), len(posted.shapes))
	}
}

func TestATableShrinksWhileAKeyStays(t *testing.T) {
	var index table[int]
	nodes := make([]node[int], 2*backlog)
	for i := range nodes {
		nodes[i].tag = uint64(i)
		index.push(&nodes[i])
	}
	for i := range nodes[1:] {
		index.remove(&nodes[i+1])
	}
	if len(index.buckets) > keptBuckets || index.first(0, 0) != &nodes[0] {
		t.Errorf("one key has %d buckets", len(index.buckets))
	}
}

package sim

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	"github.com/sennit-go/sennit"
)

// Each payload is a piece of noise.
var noise = func() []byte {
	b := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
}()

var zeros = make([]byte, len(noise))

type sendState int

const (
	unsent sendState = iota
	pending
	sent
	canceled  // it may arrive, whole
	retracted // it must not arrive
	failed
)

type message struct {
	flow    *flow
	index   int
	want    []byte
	fickle  bool // its sender will try to cancel it
	way     way
	lent    bool // it left in a buffer that nobody may write to
	buf     []byte
	buffer  *sennit.Buffer // that buf is, or nil
	request sennit.Request

	state    sendState
	tooLate  bool   // its send began after the process was killed
	departed bool   // its send gave nil while the process lived
	promised string // who was told, by a nil error, that the other process has it
	received bool
}

func (m *message) String() string { return fmt.Sprintf("#%d of %d bytes", m.index, len(m.want)) }

// check takes a message that a receive gave: once, in order, whole. It gives nil for one that was never sent.
func (f *flow) check(a *actor, info sennit.Info, buf []byte) *message {
	index := int(info.Tag & indexBits)
	if info.Tag&^indexBits != f.base || index >= len(f.messages) || info.Peer != f.from.far.peer {
		a.failf("a message with tag %#x from %v, which nobody sent", info.Tag, info.Peer.ID())
		f.next = len(f.messages)
		return nil
	}
	switch m := f.messages[index]; {
	case m.received:
		a.failf("%v came twice", m)
	case index < f.next:
		a.failf("%v came after #%d", m, f.next-1)
	case m.state == unsent:
		a.failf("%v came before it was sent", m)
	case m.tooLate:
		a.failf("%v came from a process that was dead", m)
	case !bytes.Equal(buf[:info.Len], m.want):
		a.failf("%v came with %d bytes, which are not those sent", m, info.Len)
	}
	f.messages[index].received, f.next = true, index+1
	if f.from.shared && f.from.m.dead() {
		a.w.tally["received on shared memory after a kill"]++
	}
	a.w.tally["received"]++
	return f.messages[index]
}

// outstanding lists the messages that a Flush or Close which starts now speaks for.
func outstanding(flows ...*flow) (list []*message) {
	for _, f := range flows {
		for _, m := range f.messages {
			if m.state == pending || m.state == sent {
				list = append(list, m)
			}
		}
	}
	return list
}

// promise records a nil error from Flush or Close, and checks the other process's count there and then.
func promise(a *actor, messages []*message) {
	if a.m.dead() {
		return
	}
	counts := map[*end]uint64{}
	for _, m := range messages {
		if m.promised == "" && m.state != failed {
			m.promised = fmt.Sprintf("%s at %v", a.name, a.w.net.Now())
		}
		if !m.fickle && !m.flow.dropped && m.state == sent {
			counts[m.flow.from.far]++
		}
	}
	for _, e := range a.w.ends {
		if counts[e] > 0 && e.peer != nil && e.peer.Stats().MessagesReceived < counts[e] {
			a.failf("a nil error for %d messages, but %s has %d", counts[e], e.m.name, e.peer.Stats().MessagesReceived)
		}
	}
}

// audit checks what can be known only when every actor has finished.
func (w *world) audit() {
	for _, e := range w.ends {
		for _, f := range e.out {
			f.audit(w)
		}
	}
	for _, buf := range w.returned {
		if !bytes.Equal(buf, zeros[:len(buf)]) {
			w.failf("a buffer of %d bytes was written to after its receive or get had returned", len(buf))
		}
	}
	for _, m := range w.members {
		if open, held := m.process.Descriptors(), m.Stats().BufferedBytes; !m.dead() && (open != 0 || held != 0) {
			w.failf("%s has closed, and still has %d descriptors or segments, and %d bytes", m.name, open, held)
		}
		if m.region != nil {
			m.region.audit(w)
		}
		if !m.dead() {
			m.auditMemory(w)
		}
	}
	for _, heir := range w.heirs {
		if stats := heir.Stats(); len(heir.Peers()) > 0 || stats.BufferedBytes > 0 {
			w.failf("the node on a dead one's port has %d peers and %d bytes", len(heir.Peers()), stats.BufferedBytes)
		}
	}
}

func (f *flow) audit(w *world) {
	e := f.from
	keeps := !e.far.drops && !f.dropped
	for _, m := range f.messages {
		switch {
		case m.received && m.state == retracted:
			w.failf("%s: %v was received, though Cancel had succeeded", f.name, m)
		case m.received || m.state == canceled || m.state == retracted:
		case (m.state == sent || !m.fickle) && m.index < f.next && !f.dropped:
			w.failf("%s: %v was sent, and skipped", f.name, m)
		case m.promised != "" && keeps && (m.state == sent || !e.m.dead()):
			w.failf("%s: silent loss of %v: %s was told that it had arrived", f.name, m, m.promised)
		case m.departed && e.shared && e.far.shared && keeps && f.heardOut:
			w.failf("%s: %v was in shared memory when its send returned, and never arrived", f.name, m)
		case !w.hasty && !e.mayLose():
			w.failf("%s: %v never arrived", f.name, m)
		}
	}
}

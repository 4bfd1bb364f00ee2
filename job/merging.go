package job

import (
	"slices"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/sys/fpmode"
)

// exchangeMerging sends out to partner, and combines what that sends into ours. Either may be
// empty. It goes a few segments at a time, so that ranks that share a core seldom take turns.
func exchangeMerging[T Number](r *run, op Op, partner int, out, ours []T) {
	step := max(1, segmentBytes/sizeOf[T]()/op.width()) * op.width()
	room := scratch[T](r, min(segmentsAtOnce*step, len(ours)))
	lower, mode := partner < r.group.rank, fpmode.Current()
	// A user's operation may do anything, so it must not run while the node waits for it.
	inPlace := op.custom == nil
	for (len(out) > 0 || len(ours) > 0) && r.err == nil {
		sent, merged := min(segmentsAtOnce*step, len(out)), min(len(room), len(ours))
		for from := 0; from < merged; from += step {
			to := min(from+step, merged)
			if inPlace {
				m := &mergersOf[T](r)[from/step]
				m.op, m.ours, m.lower, m.mode = op, ours[from:to], lower, mode
				r.startView(partner, bytesOf(room[from:to]), m.use)
			} else {
				r.startRecv(partner, bytesOf(room[from:to]))
			}
		}
		for segment := range slices.Chunk(out[:sent], step) {
			r.startSend(partner, bytesOf(segment))
		}
		if r.wait(); !inPlace {
			merge(r, op, ours[:merged], room, lower)
		}
		out, ours = out[sent:], ours[merged:]
	}
}

func (r *run) startView(from int, buf []byte, use func([]byte)) {
	if p := r.peer(from); p != nil {
		r.pending = append(r.pending, transfer{r.group.collectives.StartView(sennit.Match{Peer: p, Ignore: sennit.AnyTag}, buf, use), from, len(buf)})
	}
}

// A merger combines one segment straight out of its message.
type merger[T Number] struct {
	op    Op
	ours  []T
	lower bool
	mode  fpmode.Mode  // the caller's, as merge runs on any thread
	use   func([]byte) // merge, bound once so that a segment allocates nothing
}

// merge runs before the message's signature is checked. A wrong one leaves garbage, and then fails
// the collective.
func (m *merger[T]) merge(message []byte) {
	if theirs := elementsOf[T](message); len(theirs) == len(m.ours) {
		m.mode.Run(func() { combineInto(m.op, m.ours, theirs, m.lower) })
	}
	m.ours = nil
}

func mergersOf[T Number](r *run) *[segmentsAtOnce]merger[T] {
	all, ok := r.mergers.(*[segmentsAtOnce]merger[T])
	if !ok {
		all = new([segmentsAtOnce]merger[T])
		for i := range all {
			all[i].use = all[i].merge
		}
		r.mergers = all
	}
	return all
}

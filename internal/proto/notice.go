package proto

import (
	"cmp"
	"slices"
)

// A notice is a send whose loss Flush and Close do not report. They wait for its acknowledgement as for
// any other, which is only a count of Eager frames. So a session remembers which of those were notices.

const (
	// askAfterRuns is how many runs may go unacknowledged before the peer is asked. Some channels never ask.
	askAfterRuns = 256
	// mostRuns stops a peer that grants credit and never answers. Older notices then count as messages.
	mostRuns = 1 << 17
)

// notices has the runs of consecutive Eager frames that were notices, back to the last acknowledgement.
type notices struct {
	runs      []noticeRun
	forgotten uint64 // notices before those
}

// A noticeRun counts the Eager frames up to the end of a run, and the notices among them.
type noticeRun struct{ frames, notices uint64 }

// find gives the first run that does not end before a frame, and the notices before that run.
func (n *notices) find(frame uint64) (at int, before uint64) {
	at, _ = slices.BinarySearchFunc(n.runs, frame, func(r noticeRun, frame uint64) int { return cmp.Compare(r.frames, frame) })
	if at == 0 {
		return 0, n.forgotten
	}
	return at, n.runs[at-1].notices
}

// among counts the notices in the first so many Eager frames.
func (n *notices) among(frames uint64) uint64 {
	at, before := n.find(frames)
	if at == len(n.runs) {
		return before
	}
	r := n.runs[at]
	return r.notices - min(r.notices-before, r.frames-frames)
}

// forget drops the runs that lie within the first so many Eager frames.
func (n *notices) forget(frames uint64) {
	at, before := n.find(frames + 1)
	n.runs, n.forgotten = slices.Delete(n.runs, 0, at), before
}

// BestEffort makes a notice of a send that has just been started.
func (op *Op) BestEffort() {
	op.bestEffort = true
	if op.unseen {
		op.TakeUnseen().MarkSeen()
	} else if op.state == unsent || op.Succeeded() { // emitQueued has sent it already
		op.Session.flows.lastOut.markNotice()
	}
}

// markNotice says that the session's newest Eager frame, which is fl's, was a notice.
func (fl *flow) markNotice() {
	s := fl.session
	frame, n := s.out.eager, &s.out.notices
	fl.lastNotice = frame
	total := n.forgotten
	if last := len(n.runs) - 1; last >= 0 {
		if total = n.runs[last].notices; n.runs[last].frames == frame-1 {
			n.runs[last] = noticeRun{frame, total + 1}
			return
		}
	}
	if len(n.runs) == cap(n.runs) {
		s.makeRoomForRuns()
	}
	n.runs = append(n.runs, noticeRun{frame, total + 1})
}

func (s *Session) makeRoomForRuns() {
	n := &s.out.notices
	s.out.askChannel()
	if n.forget(s.out.eagerAcked); len(n.runs) > mostRuns {
		n.forget(n.runs[len(n.runs)-mostRuns-1].frames)
	}
	if len(n.runs) >= askAfterRuns {
		s.Probe()
	}
	n.runs = slices.Grow(n.runs, len(n.runs)+1)
}

// trimNotices frees the runs that a burst has left.
func (o *output) trimNotices() {
	if n := &o.notices; cap(n.runs) > askAfterRuns {
		o.askChannel()
		if n.forget(o.eagerAcked); len(n.runs) == 0 {
			n.runs = nil
		}
	}
}

// lastMessage is lastEager for the newest frame that was not a notice.
func (fl *flow) lastMessage() uint64 {
	if fl.lastEager == fl.lastNotice {
		return fl.beforeNotices
	}
	return fl.lastEager
}

// missing counts the Eager frames, of the first count, that are neither acknowledged nor notices.
func (o *output) missing(count uint64) int {
	acked := min(count, o.eagerAcked)
	return int(count - acked - (o.notices.among(count) - o.notices.among(acked)))
}

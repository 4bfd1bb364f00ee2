//go:build cgo

package python

import (
	"fmt"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

// eventsAhead lets a burst of events be read ahead, so that polling finds them all.
const eventsAhead = 1024

var (
	errWatchOver   = fmt.Errorf("the watcher is %w, as this rank has shrunk or left the group", sennit.ErrClosed)
	errWatchClosed = fmt.Errorf("the watcher is %w", sennit.ErrClosed)
)

type groupWatcher struct{ feed[job.Event] }

func (g *group) watch(*command) reply {
	f, ctx := newFeed(eventReply)
	f.limit = eventsAhead
	go func() {
		for e := range g.Watch(ctx) {
			f.put(e, 1)
		}
		f.end(errWatchOver)
	}()
	return replyOf(handle(groupWatcher{f}))
}

func (w groupWatcher) close() {
	w.shut(errWatchClosed)
	w.stop()
}

func eventReply(e job.Event) reply {
	event := map[string]any{"kind": e.Kind.String(), "newcomers": e.Newcomers}
	if e.Rank >= 0 {
		event["rank"] = e.Rank
	}
	if e.Err != nil {
		event["error"] = exceptionOf(e.Err)
	}
	return jsonReply(event)
}

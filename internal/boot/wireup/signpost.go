package wireup

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
)

// A signpostError is a signpost's answer to a visitor that looks for the root.
type signpostError struct{ root string }

func (*signpostError) Error() string { return "a rank that waits there does not know where rank 0 is" }

// SignpostPlaces gives those of a job's places that a signpost may take. The first are left to the
// root, which may be on the same host.
func SignpostPlaces(places []string) []string { return places[(len(places)+1)/2:] }

// ServeSignpost gives visitors the root's address, once rank 0 has announced it. It seats nobody,
// so any number of signposts can serve one job. It returns when the node, which does nothing else,
// is closed.
func ServeSignpost(node *sennit.Node, jobID string) {
	job := digest(jobID)
	var root atomic.Pointer[string]
	root.Store(new(string))
	_ = answerRequests(node.Space(spaceName), func(_ *sennit.Peer, kind sennit.Tag, r request) *answer {
		switch {
		case kind == tagAnnounce:
			if r.Job == job {
				root.Store(&r.Root)
			}
			return nil
		case r.Job != job:
			return &answer{Status: statusOtherJob}
		}
		return &answer{Status: statusSignpost, Root: *root.Load()}
	})
}

// Announce gives the root's address to every signpost that comes to these places, until ctx ends.
func (v *Visitor) Announce(ctx context.Context, places []string, root string) {
	r := v.request()
	r.Root = root
	var announcing sync.WaitGroup
	for _, place := range places {
		announcing.Go(func() {
			var told *sennit.Peer
			for pause := stagger; sleep(ctx, pause); pause = longer(pause) {
				peer, err := v.Node.TryDial(ctx, place)
				if err == nil && peer != told && v.Node.Space(spaceName).Send(ctx, peer, tagAnnounce, encode(r)) == nil {
					told = peer
				}
			}
		})
	}
	announcing.Wait()
}

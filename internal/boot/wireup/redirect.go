package wireup

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

// A redirectError is a redirector's answer to a client that looks for the root.
type redirectError struct{ root string }

func (*redirectError) Error() string { return "a rank that waits there does not know where rank 0 is" }

// RedirectorEndpoints gives those of a job's endpoints that a redirector may take. The first are left to the
// root, which may be on the same host.
func RedirectorEndpoints(endpoints []string) []string { return endpoints[(len(endpoints)+1)/2:] }

// ServeRedirects gives clients the root's address, once rank 0 has published it. It registers nobody,
// so any number of redirectors can serve one job. It returns when the node, which does nothing else,
// is closed.
func ServeRedirects(node *sennit.Node, jobID string) {
	job := directory.Digest(jobID)
	var root atomic.Pointer[string]
	root.Store(new(string))
	_ = answerRequests(node.Space(spaceName), func(_ *sennit.Peer, kind sennit.Tag, r request) *answer {
		switch {
		case kind == tagPublish:
			if r.Job == job {
				root.Store(&r.Root)
			}
			return nil
		case r.Job != job:
			return &answer{Status: statusOtherJob}
		}
		return &answer{Status: statusRedirect, Root: *root.Load()}
	})
}

// Publish gives the root's address to every redirector that comes to these endpoints, until ctx ends.
func (c *Client) Publish(ctx context.Context, endpoints []string, root string) {
	r := c.request()
	r.Root = root
	var publishing sync.WaitGroup
	for _, endpoint := range endpoints {
		publishing.Go(func() {
			var told *sennit.Peer
			for pause := stagger; sleep(ctx, pause); pause = longer(pause) {
				peer, err := c.Node.TryDial(ctx, endpoint)
				if err == nil && peer != told && c.send(ctx, peer, tagPublish, r) == nil {
					told = peer
				}
			}
		})
	}
	publishing.Wait()
}

package recovery

import (
	"context"
	"errors"

	"github.com/sennit-go/sennit/internal/job/joberr"
)

// flushWindows is for a rank that leaves the group. It waits for its puts in the windows that are open, and gives
// their failures, apart from those at ranks whose departure the program knows of.
//
// The puts that are on their way here need no wait of their own. Expose has made every member a partner, and each
// takes this rank's tally only after it has sent them.
func (g *Group) flushWindows(ctx context.Context) error {
	w, lost := g.World, g.Team.FlushWindows(ctx)
	w.Lock()
	defer w.Unlock()
	var failures []error
	for _, each := range lost {
		if !joberr.IsDeparture(each.Cause) || !w.reports.revoked && !w.reports.departures.Has(g.Ranks.At(each.Rank)) {
			failures = append(failures, each)
		}
	}
	return errors.Join(failures...)
}

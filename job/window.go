package job

import (
	"context"
	"fmt"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
)

// A Window has a region of each member of a group, which all of them can reach with no call by its owner.
type Window coll.Window

// Expose makes a window in which this member's region is mem, as for [sennit.Node.Expose]. The size and the
// access may differ between members, and mem may be empty. It is a collective, and connects every pair.
//
// When it returns on any member, all have opened all the regions. So one that lies in a [sennit.Buffer] can be
// reached from its host even if its owner is then stopped.
func (g *Group) Expose(ctx context.Context, mem []byte, access sennit.Access) (*Window, error) {
	w, err := g.team.Expose(ctx, g.Space(), mem, access)
	return (*Window)(w), err
}

// Remote gives a member's region, which may be this member's own. It panics if the group has no such rank.
//
// The message of a [sennit.Remote.PutNotify] is one of the group's, so the owner receives it with [Group.Recv].
// An access that fails does not revoke the group, and revoking the group does not wake one.
func (w *Window) Remote(rank int) *sennit.Remote {
	r := (*coll.Window)(w).Remote(rank)
	if r == nil {
		panic(fmt.Sprintf("job: the window's group has no rank %d", rank))
	}
	return r
}

// Close is a collective. On nil, every put that any member made or started before its own Close is in its
// region, and no member touches this one's memory again.
//
// Close also closes this member's region if it fails, so call it in a group that is revoked or shrunk too. If
// ctx ends while a member is in the middle of an access, call it again to learn when that is over. Only
// the first call is a collective, and none after [Group.Leave] is.
func (w *Window) Close(ctx context.Context) error { return (*coll.Window)(w).Close(ctx) }

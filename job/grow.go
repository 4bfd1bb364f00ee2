package job

import "context"

// Grow is a collective that waits until newcomers bring the group to size ranks. A newcomer is a process
// that calls [Join] with [WithDoor], or that "sennit run --respawn" has started; its Join returns the grown group.
// Only the job's own group can grow: the one from Join, Shrink or Grow.
//
// The members keep their ranks, and the newcomers follow. A member that has died counts towards size, so
// [Group.Shrink] first to replace it. A member or a newcomer that dies meanwhile may be in the new group, whose
// next collective then fails. Grow needs a majority, as Shrink does.
//
// The new group takes over the old one's messages, including those under way. The old one's collectives
// fail from then on, and its Revoke, Agree, Shrink and Leave act on the new one.
//
// If ctx ends on any member while there are too few newcomers, every member gets [ErrNotGrown], and the group
// is as it was. If it ends once the members are voting to admit them, it revokes the group.
func (g *Group) Grow(ctx context.Context, size int) (*Group, error) {
	next, err := g.state.Grow(ctx, size)
	if err != nil {
		return nil, err
	} else if next == g.state {
		return g, nil
	}
	return newGroup(next), nil
}

// Newcomers counts the processes that wait to be admitted to the job, without waiting. Members hear of a change
// at slightly different times, so they must settle on one answer, as by a broadcast, before they call [Group.Grow].
func (g *Group) Newcomers() int { return g.state.World.Newcomers() }

// Door gives an address at which a process with the job's secret can ask to join, by [WithDoor] or SENNIT_DOOR.
// It names up to eight members, and serves for as long as one of those is in the job.
func (g *Group) Door() string { return g.state.World.Door() }

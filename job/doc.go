// Package job gives the processes of a job ranks, collectives, and a way to carry on after a death.
//
// Each process calls [Join], under any launcher or none, and ends with [Group.Leave]. Most ranks
// connect when they first talk.
//
// Every member of a group must call the same collectives in the same order, one at a time. A
// collective that fails or is cancelled leaves its output unspecified and revokes the group, which
// wakes every member with a [*RevokedError]. Others may have finished that collective already:
// [Group.Agree] settles it, and [Group.Shrink] gives the survivors a new group.
package job

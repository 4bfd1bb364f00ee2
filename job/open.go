package job

import (
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/recovery"
	"github.com/sennit-go/sennit/internal/node"
)

// open gives a new group its collectives. Packages coll and recovery know each other only through
// the two adapters below.
func open(state *recovery.Group) *Group {
	config := coll.Config{
		Group: collGroup{state}, Rank: state.Rank, Size: len(state.Members), Hosts: state.Hosts(),
		Space: state.CollectiveSpace, Usable: state.Usable,
	}
	if state.Whole {
		config.Launcher = state.World.Launcher
	}
	team := coll.NewTeam(config)
	state.Open(recoveryTeam{team, state})
	return &Group{state: state, team: team, wait: node.WaitOptions{Abort: state.Usable}}
}

// A collGroup is a group as package coll sees it.
type collGroup struct{ *recovery.Group }

func (g collGroup) Inquire(rank int, ours coll.Record) { g.Group.Inquire(rank, recovery.Record(ours)) }

// A recoveryTeam is a group's collectives as package recovery sees them.
type recoveryTeam struct {
	*coll.Team
	group *recovery.Group
}

func (t recoveryTeam) Last() recovery.Record             { return recovery.Record(t.Team.Last()) }
func (t recoveryTeam) Describe(r recovery.Record) string { return coll.Record(r).String() }

func (t recoveryTeam) Check(rank int, theirs recovery.Record) error {
	return t.Team.Check(rank, coll.Record(theirs))
}

func (t recoveryTeam) CheckFinal(rank int, theirs recovery.Record) error {
	return t.Team.CheckFinal(rank, coll.Record(theirs))
}

func (t recoveryTeam) Partners() (partners []recovery.Partner, err error) {
	found, err := t.Team.Partners(t.group.RankOf)
	for _, each := range found {
		partners = append(partners, recovery.Partner(each))
	}
	return partners, err
}

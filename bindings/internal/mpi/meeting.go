//go:build cgo && linux

package mpi

import (
	"encoding/json"
	"math/rand/v2"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/recovery"
	"github.com/sennit-go/sennit/job"
)

// Two groups that have no communicator in common meet through their leaders. Each leader learns of the other group
// in some way, and then tells its own.

// mostGreetingBytes holds the table of the most processes that there can be.
const mostGreetingBytes = 256 << 20

// A greeting is what one leader tells the other.
type greeting struct {
	Nonce   uint64 // the sum of the two is the intercommunicator's identity
	Members []byte // as package recovery describes them
	Jobs    []recovery.Run
}

// A meeting is what a leader tells its group.
type meeting struct {
	Remote greeting // with the sum as its nonce
	Codes  []int32  `json:",omitempty"` // of a spawn
	Class  int32    `json:",omitempty"` // of the leader's failure
	Cause  string   `json:",omitempty"`
}

func encode(message any) []byte {
	text, err := json.Marshal(message)
	must(err)
	return text
}

func decode(text []byte, message any) {
	if err := json.Unmarshal(text, message); err != nil {
		fail(errOther, "another process's message is malformed: %v", err)
	}
}

// greet describes c's members. forGuests says that the other leader may be of another job.
func (c *comm) greet(forGuests bool) greeting {
	world := c.world.watch.job
	return greeting{rand.Uint64(), world.Describe(&c.state.Ranks, forGuests), world.Runs(&c.state.Ranks)}
}

// meet is a collective that gives an intercommunicator with the group whose greeting the leader gets from lead.
// If that fails, so does every member. m has what else the leader has put there, in either case.
func (c *comm) meet(leader int32, m *meeting, lead func() (ours, theirs greeting)) handle {
	world := c.world.watch.job
	c.checkRevoked()
	c.queue.drain()
	var text []byte
	if c.group.Rank() == int(leader) {
		if f := attempt(nil, func() {
			ours, theirs := lead()
			remote, err := world.Admit(theirs.Members)
			must(err)
			m.Remote = greeting{ours.Nonce + theirs.Nonce, world.Describe(&remote, c.state.Spans()), theirs.Jobs}
		}); f != nil {
			m.Class, m.Cause = f.class, f.cause
		}
		text = encode(m)
	}
	length := []int64{int64(len(text))}
	must(job.Broadcast(forever, c.group, int(leader), length))
	if length[0] < 0 || length[0] > mostGreetingBytes {
		fail(errOther, "the leader's message is malformed")
	} else if text == nil {
		text = make([]byte, length[0])
	}
	must(job.Broadcast(forever, c.group, int(leader), text))
	if decode(text, m); m.Class != 0 {
		fail(m.Class, "%s", m.Cause)
	}
	remote, err := world.Admit(m.Remote.Members)
	must(err)
	must(world.LookOut(forever, &c.state.Ranks, &remote, m.Remote.Jobs))
	return c.interChild(m.Remote.Nonce, c.world.apart(c.state.Ranks, remote)).publish()
}

// IntercommCreate has the leaders talk in a space of their own, where no receive of the program's can interfere.
func IntercommCreate(on handle, leader int32, bridge handle, remoteLeader, tag int32, result *handle) {
	c := intraOf(on)
	*need(result) = commNull
	c.checkRank(errRank, leader)
	*result = c.meet(leader, new(meeting), func() (ours, theirs greeting) {
		via, world := commOf(bridge), c.world.watch.job
		via.checkRank(errRank, remoteLeader)
		checkTag(tag)
		other, space := via.member(remoteLeader), world.Node.Space("sennit/mpi/leaders")
		if c.state.Ranks.Index(other.Rank) >= 0 {
			fail(errRank, "the remote leader is in the local group")
		}
		ours = c.greet(world.IsGuest(other.Rank))
		match := sennit.Match{Peer: other.Route(), Tag: sennit.Tag(digest(via.state.ID(), tag))}
		sending := space.StartSend(match.Peer, match.Tag, encode(ours))
		text, _, err := space.RecvNew(via.state.Halted, match, mostGreetingBytes)
		if err == nil {
			_, err = sending.Wait(forever)
		} else {
			_, _ = sending.Abandon() // the receive's failure is the one to report
		}
		if via.checkRevoked(); err != nil {
			panic(via.blame(remoteLeader, err))
		}
		decode(text, &theirs)
		return ours, theirs
	})
}

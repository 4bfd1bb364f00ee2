package faultlab

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit"
)

// now reads a clock that all processes share.
func now() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // that clock always exists
	return time.Duration(ts.Nano())
}

// A Change is an event from Node.Watch.
type Change struct {
	At     time.Duration
	Health sennit.Health
}

func (c Change) String() string { return fmt.Sprintf("%v at %.3f", c.Health, c.At.Seconds()) }

// A Failure is an error, in a form that can leave the process. The zero value is none.
type Failure struct {
	At                     time.Duration
	Text                   string
	Lost, Closed, Rejected bool
	Proven                 bool
}

func failure(err error) Failure {
	if err == nil {
		return Failure{}
	}
	var lost *sennit.LostError
	return Failure{now(), err.Error(), errors.Is(err, sennit.ErrPeerLost), errors.Is(err, sennit.ErrPeerClosed), errors.Is(err, sennit.ErrRejected), errors.As(err, &lost) && lost.Proven}
}

// Status is what an agent has seen of its latest peer.
type Status struct {
	Arrivals      int // of any peer
	Changes       []Change
	Sending       bool
	Sent          uint64
	Received      uint64
	ReceivedBytes uint64
	ReceivedAt    time.Duration
	SendFailure   Failure
	RecvFailure   Failure
}

func (s Status) health() sennit.Health { return s.Changes[len(s.Changes)-1].Health }

// ended reports whether the peer has gone and all operations have failed, after which nothing changes.
func (s Status) ended() bool {
	return s.RecvFailure.Text != "" && !s.Sending && s.health() >= sennit.Lost
}

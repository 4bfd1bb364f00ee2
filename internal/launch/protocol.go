// Package launch starts the ranks of a job, on this host and through ssh, and sees them end.
//
// The launcher ([Run]) starts one supervisor ([Supervise]) on each host, and talks to it over the
// supervisor's standard input and output:
//
//	supervisor: the greeting line, then a report with CPUs
//	launcher:   an order with the Task          once every host has answered
//	supervisor: a report with Ready, or Refusal
//	launcher:   an order with Start             once every host is ready
//	supervisor: reports with Output and Exit, and at last one with Done
//
// The end of its input tells a supervisor to end its ranks. So the launcher's death, however it
// comes, has the effect of an orderly stop. For that to hold, a supervisor always reads its input,
// and nothing on the way to ending the ranks waits for its output.
package launch

import (
	"syscall"
	"time"
)

// SupervisorCommand is the subcommand of the sennit binary that calls [Supervise].
const SupervisorCommand = "supervise"

const (
	greeting = "sennit supervisor, protocol "
	protocol = "1"

	// mostLineBytes is the longest line that is sure to stay whole.
	mostLineBytes = 1 << 20

	// Forwarded input has at most inputWindow chunks on their way, so that a rank which does not
	// read cannot block the supervisor's input.
	inputChunkBytes = 64 << 10
	inputWindow     = 16

	lingerTime = time.Second     // for what the ranks left running to end by itself
	graceTime  = 2 * time.Second // from SIGTERM to SIGKILL
	killTime   = 2 * time.Second // from SIGKILL to giving up on a process
)

// Exit statuses that are not a rank's. They follow those of shells and of timeout(1).
const (
	statusFailed     = 1
	statusTimeout    = 124
	statusCannotRun  = 126
	statusNotFound   = 127
	statusSignalBase = 128
)

// An order goes from the launcher to a supervisor, as gob. One field is set.
type order struct {
	Task          *task
	Start         bool
	Input         []byte
	InputEnd      bool
	Pause, Resume bool
	Inspect       bool // answered by a report with Nodes
}

// A task is one host's share of the job.
type task struct {
	Args, Env   []string // Env goes over the supervisor's own environment
	Dir         string
	DirOptional bool
	First       int // the host has ranks First to First+Count-1
	Count       int
	FirstLocal  int  // the local rank of First
	InputPassed bool // rank 0 reads the supervisor's descriptor passedInput, and not Input orders
	Prompts     bool // rank 0's unfinished lines are shown when it pauses
}

const passedInput = 3

// A report goes from a supervisor to the launcher, as gob. One field is set.
type report struct {
	CPUs       int
	Ready      bool
	Refusal    *refusal
	Output     *output
	Exit       *exit
	InputTaken bool
	Nodes      []byte // those of the ranks, as the JSON of a []status.Node
	Survivors  bool   // some process could not be killed
	Done       bool
}

// A refusal says why a host cannot do its task. It ends the job.
type refusal struct {
	Status int
	Reason string
}

type output struct {
	Rank   int
	Stderr bool
	Text   []byte
}

type exit struct {
	Rank   int
	Status int    // as a shell would give it
	Signal string // by name, since hosts number them differently; empty for a plain exit
}

func signalStatus(signal syscall.Signal) int { return statusSignalBase + int(signal) }

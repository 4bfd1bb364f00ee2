// Package wireup is how the ranks of a job find each other at the start. Each registers with one node,
// the root, which then gives them all the table of every rank's address.
//
// The root is a node of its own, and so is each rank's [Client], so the ranks' real nodes start with
// no peers. A client that is not sure of the root's port first asks whose root it has reached.
// It then registers, and waits for one answer: the table, or why there will be none.
//
// Some launchers name a host that need not be rank 0's. A redirector there gives the root's address.
//
// In a large job, one rank of each host is a relay, which registers the others of its host in batches.
// The table then goes down a tree of the ranks. A client hangs up once it has the table, and one that
// has not done so in time is sent it by its relay or the root. So the tree only saves work.
package wireup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/ranks"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

const (
	// The space's name never changes, so that ranks of different versions can be told so.
	spaceName = "sennit.wireup"

	mostRequestBytes = 32 << 10 // holds two of the longest addresses
	mostTextBytes    = 1 << 10
	mostBatchRanks   = 256

	// grace is how long a last exchange may go on after its context has ended.
	grace = 5 * time.Second
	// patience is how long a step that only saves work, or improves an error, may take. Two fit into grace.
	patience = 2 * time.Second
)

// The kinds of request. Every answer has the tag tagAnswer.
const (
	tagAsk       sennit.Tag = iota + 1 // is this the job's root?
	tagRegister                        // answered when the wire-up ends
	tagGiveUp                          // ends the wire-up, and so brings the answer to tagRegister
	tagDuplicate                       // the sender is another rank 0 of a job with this identity
	tagAnswer
	tagPublish // tells a redirector where the root is, and has no answer
	tagBatch   // a relay registers ranks of its host
	tagFail    // a relay ends the wire-up, because of a rank of its host
	tagPresent // a relay's reply to statusRollCall
)

type request struct {
	Version    int
	Job        string // a digest
	Rank, Size int
	Member     directory.Entry
	Root       string `json:",omitempty"`
	Reason     string `json:",omitempty"`
	TimedOut   bool   `json:",omitempty"`
	// Inbox names the space of the member's node in which it can be handed an answer.
	Inbox string `json:",omitempty"`
	Relay bool   `json:",omitempty"`
	Ranks []int  `json:",omitempty"` // of a batch, or those that are present

	table []byte // a batch's entries
}

type status string

const (
	statusOpen      status = "open"
	statusOtherJob  status = "other job"
	statusOver      status = "over" // it had ended before the request came
	statusFailed    status = "failed"
	statusComplete  status = "complete"
	statusRedirect  status = "redirect"
	statusSearching status = "searching" // a relay has yet to find the root, and will answer again
	statusRollCall  status = "roll call" // the root has failed, and asks a relay who came
)

type answer struct {
	Status     status
	Root       string    `json:",omitempty"` // from a redirector that has been told
	Absent     ranks.Set `json:",omitempty"`
	Relay      int       `json:",omitempty"` // the rank that runs it
	TurnedAway string    `json:",omitempty"`
	Reason     string    `json:",omitempty"`
	TimedOut   bool      `json:",omitempty"`

	table []byte
	from  *sennit.Peer
	data  []byte // as it came, to be passed on
}

func failed(cause error) answer {
	return answer{Status: statusFailed, Reason: cause.Error(), TimedOut: errors.Is(cause, context.DeadlineExceeded)}
}

// A message is JSON. If it has a table, a line break and that follow.
func encodeWith(message any, table []byte) []byte {
	return append(append(encode(message), '\n'), table...)
}

func decode(data []byte, message any) (table []byte, err error) {
	line, table, _ := bytes.Cut(data, []byte{'\n'})
	return table, json.Unmarshal(line, message)
}

func encode(message any) []byte {
	data, err := json.Marshal(message)
	if err != nil {
		panic(fmt.Sprintf("wire-up: encoding a %T: %v", message, err))
	}
	return data
}

func mostBytes(kind sennit.Tag) int {
	if kind == tagBatch || kind == tagPresent {
		return mostBatchRanks * mostRequestBytes
	}
	return mostRequestBytes
}

// answerRequests passes each request to handle, and sends back its answer unless that is nil. It runs
// until the space's node is closed.
func answerRequests(space *sennit.Space, handle func(*sennit.Peer, sennit.Tag, request) *answer) error {
	ctx := context.Background()
	for {
		message, err := space.Claim(ctx, sennit.Match{Ignore: sennit.AnyTag})
		if errors.Is(err, sennit.ErrPeerLost) || errors.Is(err, sennit.ErrPeerClosed) && !errors.Is(err, sennit.ErrClosed) {
			continue // a request was lost with its sender
		} else if err != nil {
			return err
		}
		if message.Len > mostBytes(message.Tag) {
			message.Discard()
			continue
		}
		go func() { // a slow client holds up no other
			var r request
			data := make([]byte, message.Len)
			_, err := message.Recv(ctx, data)
			if err == nil {
				r.table, err = decode(data, &r)
			}
			if err != nil {
				return
			}
			if a := handle(message.Peer, message.Tag, r); a != nil {
				_ = space.Send(ctx, message.Peer, tagAnswer, encode(a)) // it may have gone
			}
		}()
	}
}

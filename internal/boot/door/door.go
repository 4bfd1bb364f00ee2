// Package door is how a newcomer, a process that was started after its job, is admitted to it.
//
// The newcomer knocks at a member, or at the launcher's [Guide]. It is sent on until it reaches the member that
// keeps the door, and waits there. Once the members have agreed to grow, one of them sends it the welcome.
// It knocks with the node that it will have in the job, and starts again elsewhere if a member goes.
package door

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

const (
	// KnockSpace is where knocks go, among the job's control messages, with the tag TagKnock.
	KnockSpace            = "sennit/job/control"
	TagKnock   sennit.Tag = 2

	answerSpace = "sennit/job/door"

	// MostContacts is how many nodes an address or an answer lists.
	MostContacts = 8
	// MostKnockBytes holds an address with as many places as there can be.
	MostKnockBytes = 3 << 10

	mostAnswerBytes = 1 << 30
	separator       = "+"
)

// Address joins the addresses of some nodes into the one that a newcomer is given.
func Address(nodes ...string) string { return strings.Join(nodes, separator) }

// A Knock is a newcomer's request.
type Knock struct {
	Version int
	Job     string `json:",omitempty"` // a digest, if the newcomer was told which job to expect
	Entry   directory.Entry
	// Admitted says that it has heard of its admission, and Welcomed tells a guide that it is now a member.
	Admitted bool `json:",omitempty"`
	Welcomed bool `json:",omitempty"`
}

// A Status says what the newcomer is to do next.
type Status string

// The statuses.
const (
	Wait      Status = "wait"      // for another answer; the contacts are for if this member goes
	Elsewhere Status = "elsewhere" // knock at the contacts
	Admitted  Status = "admitted"  // ask the contact for the welcome
	Welcome   Status = "welcome"
	Refused   Status = "refused"
)

// An Answer is sent as a line of JSON. In a welcome, the table of ranks follows.
type Answer struct {
	Status   Status
	Contacts []string        `json:",omitempty"`
	Reason   string          `json:",omitempty"`
	Group    json.RawMessage `json:",omitempty"` // what the newcomer needs to be a member

	Table *directory.Table `json:"-"`
}

func encode(message any) []byte {
	data, err := json.Marshal(message)
	if err != nil {
		panic(fmt.Sprintf("sennit: encoding a %T: %v", message, err))
	}
	return data
}

// Start begins to send the answer. Answers arrive in the order in which they were started. Once the
// request has succeeded, the newcomer has the answer.
func (a Answer) Start(n *sennit.Node, to *sennit.Peer) sennit.Request {
	data := append(encode(a), '\n')
	if a.Table != nil {
		data = append(data, a.Table.Bytes()...)
	}
	return n.Space(answerSpace).StartSendSync(to, 0, data)
}

// Receive takes a knock at a job's node. It reports false for one that is lost or malformed, or that it has had to refuse.
func Receive(ctx context.Context, n *sennit.Node, job directory.Job, m sennit.Message) (k Knock, ok bool) {
	refuse := func(format string, args ...any) (Knock, bool) {
		_, _ = Answer{Status: Refused, Reason: fmt.Sprintf(format, args...)}.Start(n, m.Peer).Wait(ctx) // it may have gone
		return k, false
	}
	if m.Len > MostKnockBytes {
		m.Discard()
		return refuse("its knock has %d bytes, and the limit is %d: use SENNIT_INTERFACES to shorten its address", m.Len, MostKnockBytes)
	}
	data := make([]byte, m.Len)
	switch _, err := m.Recv(ctx, data); {
	case err != nil:
		return k, false
	case json.Unmarshal(data, &k) != nil || k.Version == directory.Version && k.Entry.ID != m.Peer.ID():
		return refuse("its knock is malformed")
	case k.Version != directory.Version:
		return refuse("it speaks version %d of the job protocol, and the job version %d: build all ranks with one release of Sennit", k.Version, directory.Version)
	case k.Job != "" && job.Digest != "" && k.Job != job.Digest:
		return refuse("that is another job than the one that it was told to join (see SENNIT_JOB)")
	}
	return k, true
}

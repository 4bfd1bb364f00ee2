//go:build cgo && linux

package mpi

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/job/recovery"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/wire/address"
)

// A desk answers other processes, of any job that has the secret, about this one's ports and the names that it keeps.
// It opens with the first port, and in a job's rank 0 at the start.
type desk struct {
	opening sync.Once
	opened  atomic.Bool
	serial  atomic.Uint64 // the tag of this process's latest question, and of its answer
	burden  atomic.Int64  // of the questions that are being answered, in bytes

	mu    sync.Mutex
	ports map[string]*port
	names map[string]string // ports, by service
}

const (
	questionSpace = recovery.ControlSpace + "/mpi" // so that "sennit status" leaves out the desk's wait
	answerSpace   = "sennit/mpi/answers"
	// A question counts as questionBytes more than it has, and all together may have mostBurden.
	questionBytes, mostBurden = 64 << 10, mostGreetingBytes
)

// A question asks for a connection if it has a greeting, and is otherwise about a service.
type question struct {
	Greeting *greeting     `json:",omitempty"`
	Timeout  time.Duration `json:",omitempty"` // how long it may wait for an accept, or 0 for no limit
	Port     []byte        `json:",omitempty"`
	Service  []byte        `json:",omitempty"`
	Verb     verb          `json:",omitempty"`
}

type answer struct {
	Greeting greeting
	Port     []byte `json:",omitempty"`
	Refusal  string `json:",omitempty"`
}

// A caller is a question that waits for its answer.
type caller struct {
	question
	peer  *sennit.Peer
	reply func(answer) error
}

func (w *world) openDesk() {
	w.desk.opening.Do(func() {
		w.desk.opened.Store(true)
		n := w.all.group.Node()
		questions, answers := n.Space(questionSpace), n.Space(answerSpace)
		questions.IgnoreGaps()
		(*node.Space)(questions).ListenSeldom()
		go func() {
			for {
				m, err := questions.Claim(forever, sennit.Match{Ignore: sennit.AnyTag})
				if err != nil { // the desk or the node has closed
					return
				}
				w.take(m, func(a answer) error { return answers.Send(forever, m.Peer, m.Tag, encode(a)) })
			}
		}()
	})
}

// take refuses a question before the next is claimed, so that a caller that reads no answers cannot pile up refusals.
func (w *world) take(m sennit.Message, reply func(answer) error) {
	weight := int64(min(m.Len, mostBurden) + questionBytes)
	if w.desk.burden.Load()+weight > mostBurden {
		m.Discard()
		_ = reply(answer{Refusal: "too many others are waiting at that process"}) // it may have gone
		return
	}
	w.desk.burden.Add(weight)
	go func() {
		defer w.desk.burden.Add(-weight)
		w.serve(m, reply)
	}()
}

// serve ignores the failure of a reply, which only means that the caller has gone.
func (w *world) serve(m sennit.Message, reply func(answer) error) {
	text, c := make([]byte, m.Len), caller{peer: m.Peer, reply: reply}
	if _, err := m.Recv(forever, text); err != nil {
		return
	} else if json.Unmarshal(text, &c.question) != nil {
		_ = reply(answer{Refusal: "that process has another release of Sennit"})
	} else if c.Greeting == nil {
		_ = reply(w.desk.serveName(c.question))
	} else if refusal := w.desk.queue(c); refusal != "" {
		_ = reply(answer{Refusal: refusal})
	}
}

// closeDesk keeps the node's Close from failing over a caller that has gone.
func (w *world) closeDesk() {
	if n := w.all.group.Node(); w.desk.opened.Load() || w.desk.serial.Load() > 0 {
		n.Space(questionSpace).Abort()
		_ = n.Space(answerSpace).Close(forever)
	}
}

// ask gives the answer of the desk at an address. It fails with a class if there is none, or if that is a refusal.
func (w *world) ask(class int32, at string, q question) (a answer) {
	n, tag := w.all.group.Node(), sennit.Tag(w.desk.serial.Add(1))
	p, err := w.reach(at)
	var text []byte
	if err == nil {
		err = n.Space(questionSpace).Send(forever, p, tag, encode(q))
	}
	if err == nil {
		text, _, err = n.Space(answerSpace).RecvNew(forever, sennit.Match{Peer: p, Tag: tag}, mostGreetingBytes)
	}
	if err != nil {
		fail(class, "%v", explainReach(err))
	} else if decode(text, &a); a.Refusal != "" {
		fail(class, "%s", safe.Clip(a.Refusal, 300))
	}
	return a
}

// reach gives the connection to a node. The roster has to make those to the processes that it knows.
func (w *world) reach(at string) (*sennit.Peer, error) {
	parsed, err := address.Parse(at)
	if err != nil {
		return nil, err
	} else if m := w.watch.job.Find(parsed.ID); m != nil {
		return m.Connect(forever)
	}
	return w.all.group.Node().TryDial(forever, at)
}

func explainReach(err error) error {
	if errors.Is(err, sennit.ErrRejected) {
		return fmt.Errorf("jobs that were started separately need the same SENNIT_SECRET: %w", err)
	} else if errors.As(err, new(*sennit.DialError)) {
		return fmt.Errorf("that process has ended, or is out of reach (a job on one host listens for others only with SENNIT_INTERFACES='*'): %w", err)
	}
	return err
}

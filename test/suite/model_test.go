package suite

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sennit-go/sennit"
)

// With one sender, which receive gets which message does not depend on when messages arrive. So a
// model with two lists predicts every result, whichever path inside the node a message takes.
type model struct {
	messages []modelMessage
	posted   []*modelReceive
}

type modelMessage struct {
	seed, size int
	tag        sennit.Tag
}

type modelReceive struct {
	match   sennit.Match
	buf     []byte
	request sennit.Request
	offered *modelMessage
}

// settle gives each receive, earliest first, the earliest message that it matches.
func (m *model) settle() {
	m.posted = slices.DeleteFunc(m.posted, func(r *modelReceive) bool {
		at := slices.IndexFunc(m.messages, func(sent modelMessage) bool { return sent.tag|r.match.Ignore == r.match.Tag|r.match.Ignore })
		if at >= 0 {
			if r.offered = new(m.messages[at]); r.offered.size <= len(r.buf) {
				m.messages = slices.Delete(m.messages, at, at+1)
			}
		}
		return at >= 0
	})
}

func (r *modelReceive) check(t *rapid.T, info sennit.Info, err error) {
	want := r.offered
	if want.size <= len(r.buf) {
		err = errors.Join(err, verify(r.buf[:info.Len], want.seed, want.size))
	} else if errors.Is(err, sennit.ErrTruncated) {
		err = nil
	} else {
		err = errors.Join(err, errors.New("no truncation"))
	}
	if err != nil || info.Tag != want.tag || info.Len != want.size {
		t.Fatalf("got %+v and %v, want %+v", info, err, want)
	}
}

func TestMatchingAgainstAModel(t *testing.T) {
	sizes := rapid.SampledFrom([]int{tiny, tiny, tiny, 0, 24, 25, small})
	tags := rapid.SampledFrom([]sennit.Tag{0, 0, 1, 2, 3})
	eachPair(t, func(t *testing.T, p *pair) {
		space := p.b.Space("")
		rapid.Check(t, func(t *rapid.T) {
			var m model
			var started []*modelReceive
			receive := func(r *modelReceive, block bool) {
				m.posted = append(m.posted, r)
				if m.settle(); r.offered != nil && block {
					info, err := space.Recv(p.ctx, r.match, r.buf)
					r.check(t, info, err)
					return
				}
				r.request, started = space.StartRecv(r.match, r.buf), append(started, r)
			}
			for seed := range rapid.IntRange(1, 60).Draw(t, "steps") {
				if rapid.Bool().Draw(t, "send") {
					sent := modelMessage{seed, sizes.Draw(t, "size"), tags.Draw(t, "tag")}
					if err := p.ab.Send(p.ctx, sent.tag, payload(seed, sent.size)); err != nil {
						t.Fatal(err)
					}
					m.messages = append(m.messages, sent)
					m.settle()
					continue
				}
				receive(&modelReceive{buf: make([]byte, rapid.SampledFrom([]int{small, small, tiny, 0}).Draw(t, "room")), match: sennit.Match{
					Peer:   rapid.SampledFrom([]*sennit.Peer{p.ba, p.ba, nil}).Draw(t, "peer"),
					Tag:    tags.Draw(t, "tag"),
					Ignore: rapid.SampledFrom([]sennit.Tag{0, 0, 1, sennit.AnyTag}).Draw(t, "ignore"),
				}}, rapid.Bool().Draw(t, "block"))
			}
			for len(m.messages) > 0 {
				receive(&modelReceive{buf: make([]byte, small), match: sennit.Match{Peer: p.ba, Ignore: sennit.AnyTag}}, true)
			}
			for _, r := range started {
				if r.offered != nil {
					info, err := r.request.Wait(p.ctx)
					r.check(t, info, err)
				}
			}
			for _, r := range m.posted {
				if info, err := r.request.Abandon(); !errors.Is(err, sennit.ErrCanceled) {
					t.Fatalf("a receive that matches nothing got %+v and %v", info, err)
				}
			}
		})
	})
}

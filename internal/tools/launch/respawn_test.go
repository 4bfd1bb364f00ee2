package launch

import (
	"encoding/gob"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

// A scene is a launcher whose hosts' reports come from the test, in the order that it chooses.
type scene struct {
	*launcher
	t    *testing.T
	a, b *host // with ranks 0 and 1
	log  *os.File
}

func newScene(t *testing.T, respawn int) scene {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	l := &launcher{
		job: Job{Respawn: respawn, Programs: []Program{{}}}, console: newConsole(log, log, false), phase: running, size: 2,
		contacted: map[hostfile.Login]*host{}, hosts: map[*host]struct{}{}, blame: blame{ends: map[int]*ending{}},
		root: &root{fail: func(error) {}, exited: func(int) {}}, returned: make(chan struct{}),
		healing: healing{wireUp: wireUpComplete, members: 2, waiting: map[int]int{}, dropped: map[int]bool{}},
	}
	t.Cleanup(func() { close(l.returned); _ = log.Close() })
	for rank, name := range []string{"a", "b"} {
		login := hostfile.Login{Name: name}
		l.job.Hosts = append(l.job.Hosts, hostfile.Host{Login: login, Slots: 1})
		l.addHost(login)
		h := l.numbered[rank]
		h.link, h.running[rank], l.hosts[h] = &link{encoder: gob.NewEncoder(io.Discard)}, rankSpec{Rank: rank}, struct{}{}
	}
	l.needed = l.numbered
	return scene{l, t, l.numbered[0], l.numbered[1], log}
}

func (s scene) killed(h *host, rank int) {
	s.handle(event{h, report{Exit: &exit{Rank: rank, Status: 137, Signal: "SIGKILL"}}})
}

func (s scene) wantSaid(phrase string) {
	s.t.Helper()
	<-s.messages.Go(func() {})
	if text, err := os.ReadFile(s.log.Name()); !strings.Contains(string(text), phrase) {
		s.t.Errorf("no %q in (%v):\n%s", phrase, err, text)
	}
}

func TestAdmissionIsHeardAfterTheLastMembersDeath(t *testing.T) {
	s := newScene(t, 2)
	s.killed(s.b, 1)
	s.killed(s.a, 0)
	s.handle(event{s.b, report{Admitted: []int{2}}})
	s.wantSaid("rank 0 on a was killed by SIGKILL; rank 3 on a replaces it")
	if s.healing.closed || s.healing.lastCall != nil || s.blame.first() != nil {
		t.Errorf("the job is ending: %+v", s.healing)
	}
}

func TestReplacementOnAHostThatShutsDownIsNotCounted(t *testing.T) {
	for _, reports := range [][]report{
		{{Gone: &gone{Failure: "lost"}}},
		{{Refusal: &refusal{Status: 143, Interrupted: true}}, {Gone: &gone{}}},
		{{Refusal: &refusal{Status: 143, Interrupted: true}}, {Exit: &exit{Rank: 2}}},
	} {
		s := newScene(t, 1)
		s.killed(s.b, 1)
		for _, r := range reports {
			s.handle(event{s.b, r})
		}
		s.wantSaid("rank 3 on a replaces it (1 of 1)")
	}
}

func TestSilentHostIsNamedWhenNoNodeHasReported(t *testing.T) {
	s := newScene(t, 0)
	s.timeOut()
	s.endInspection()
	s.wantSaid("b did not describe its rank 1 in time")
}

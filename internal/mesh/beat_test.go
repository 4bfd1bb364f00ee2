package mesh

import (
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/wire"
)

func TestPeersAreSpreadOverNoMoreGroupsThanTheyNeed(t *testing.T) {
	for _, c := range []struct{ peers, groups, largest int }{{0, 1, 0}, {64, 1, 64}, {65, 2, 64}, {400, 7, 64}, {2400, 16, 150}} {
		var all beatGroups
		for range c.peers {
			all.add(new(Peer))
		}
		used, largest := 1, all[0].count
		for i := all.next(0); i != 0; i = all.next(i) {
			used, largest = used+1, max(largest, all[i].count)
		}
		if used != c.groups || largest != c.largest {
			t.Errorf("%+v: got %d groups, of up to %d", c, used, largest)
		}
	}
}

// A hookedSocket runs a function in the middle of a Write.
type hookedSocket struct {
	tcp.Socket
	inWrite func()
	resets  int
}

func (*hookedSocket) Sense() tcp.Reading         { return tcp.Reading{} }
func (*hookedSocket) Read([][]byte) (int, error) { return 0, nil }
func (*hookedSocket) Wait()                      {}

func (s *hookedSocket) Write([][]byte) (int, error) {
	s.inWrite()
	return 1, nil
}

func (s *hookedSocket) Close(reset bool) {
	if reset {
		s.resets++
	}
}

func TestAHeartbeatIsWrittenWithoutTheLockAndItsSocketStaysOpenMeanwhile(t *testing.T) {
	engine, lock, err := progress.New(progress.Options{NoTimer: true})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	node := Node{Locker: lock, Engine: engine, Core: proto.New(1<<20, func() time.Duration { return 1 }), Adopt: func(*Peer) {}}
	m, err := New(node, "", &settings.Settings{TCP: true, BufferBytes: 1 << 20, LostAfter: time.Minute}, nil, Options{NoTimers: true})
	if err != nil {
		t.Fatal(err)
	}
	socket := new(hookedSocket)
	m.Lock()
	p := m.newPeer(wire.ID{1}, 1, about{}, overTCP)
	p.openAsAcceptor(nil, about{})
	p.tcp.attach(socket, &request{Kind: kindProbe}, true, ends{})
	m.Unlock()
	socket.inWrite = func() {
		if p.Abort(); socket.resets != 0 { // which takes the lock
			t.Error("the socket was closed while in use")
		}
	}
	if m.beatPeers([]*Peer{p}, liveness.Beat, false); socket.resets != 1 {
		t.Errorf("the socket was reset %d times", socket.resets)
	}
	if err := m.Close(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestTheLeastBufferSettingIsEnoughForTheProtocol(t *testing.T) {
	if settings.LeastBufferBytes < proto.LeastBufferBytes {
		t.Errorf("SENNIT_BUFFER accepts %d bytes, and the protocol needs %d", settings.LeastBufferBytes, proto.LeastBufferBytes)
	}
}

package bootstrap

import (
	"flag"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

var hostRanks = flag.Int("host-ranks", 16, "the ranks of each host, and the hosts of the larger job, in TestLoadGrowsSlowly")

// A load is what a process has sent and received.
type load struct{ messages, bytes, connections uint64 }

func (m *member) load() (l load) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, node := range m.nodes {
		s := node.Stats()
		l.messages += s.MessagesSent + s.MessagesReceived
		l.bytes += s.BytesSent + s.BytesReceived
		for _, count := range s.Peers {
			l.connections += uint64(count)
		}
	}
	return l
}

// busiest joins a job whose ranks start over a quarter of a second, and gives the most that any process did.
func busiest(t *testing.T, hosts int) (most load) {
	simulate(t, 1, hosts, func(c *cluster) {
		c.mostDirect = 4
		size := hosts * *hostRanks
		members := make([]*member, size)
		for rank, variables := range explicitRanks(size, size, atFirstHost) {
			members[rank] = c.start(rank%hosts, sennit.Config{}, variables)
			time.Sleep(250 * time.Millisecond / time.Duration(size))
		}
		c.wantJob(members)
		for _, m := range members {
			l := m.load()
			most = load{max(most.messages, l.messages), max(most.bytes, l.bytes), max(most.connections, l.connections)}
		}
		t.Logf("%d ranks on %d hosts: %+v, after %v", size, hosts, most, c.net.Now())
	})
	return most
}

func TestLoadGrowsSlowly(t *testing.T) {
	size := uint64(*hostRanks * *hostRanks)
	small, large := busiest(t, max(2, *hostRanks/10)), busiest(t, *hostRanks)
	if large.messages > 2*small.messages || large.connections > 2*small.connections || large.bytes > 200*size+2000*uint64(*hostRanks) {
		t.Errorf("the busiest process did %+v in the small job, and %+v in the large one", small, large)
	}
}

package supervised

import (
	"io"
	"math"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// ioTimeout bounds each wait for the supervisor, which always reads unless it has been stopped.
const ioTimeout = 10 * time.Second

// A Client is a rank's end of the channel. It stays open until the process ends, which is how the supervisor
// sees the exit of a rank that runs behind a wrapper script. Ranks go by the launcher's numbers, and
// a negative one, for a process that the launcher did not start, is ignored. The methods of a nil Client do nothing.
type Client struct {
	conn net.Conn
	rank int

	listening sync.Once
	lost      chan struct{} // closed when listen has seen the supervisor go

	generation atomic.Uint64 // the count of changes while there is blame, or else 0

	mu        sync.Mutex
	changes   uint64
	blamed    map[int]bool
	affected  bool
	exits     map[int]chan struct{}
	questions map[uint64]*question // by group
}

// Attach connects a process that has joined as this rank to its supervisor. It gives nil if the
// process has none, or cannot reach it.
func Attach(rank int) *Client { return dial(os.Getenv(Variable), os.Getenv("SENNIT_ROOT"), rank) }

func dial(value, root string, rank int) *Client {
	address, ours := strings.CutPrefix(value, owner(rank, root))
	if !ours {
		return nil
	}
	dialer := net.Dialer{Timeout: ioTimeout}
	defer sys.CloseNextOnFork(&dialer.Control)()
	conn, err := dialer.Dial("unix", address)
	if err != nil {
		return nil
	}
	c := &Client{
		conn: conn, rank: rank, lost: make(chan struct{}),
		blamed: map[int]bool{}, exits: map[int]chan struct{}{}, questions: map[uint64]*question{},
	}
	c.write(kindAttach, rank)
	_ = conn.SetReadDeadline(time.Now().Add(ioTimeout)) // if it fails, so does the read
	if _, err := io.ReadFull(conn, make([]byte, recordBytes)); err != nil {
		_ = conn.Close() // nothing depends on it
		return nil
	}
	_ = conn.SetReadDeadline(time.Time{})
	// The garbage collector would close the socket of a rank that has left its job, and the supervisor
	// would take that for an exit. A timer that never fires keeps the client reachable.
	time.AfterFunc(math.MaxInt64, func() { runtime.KeepAlive(c) })
	return c
}

// locked runs f under the lock, unless the client is nil.
func (c *Client) locked(f func()) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		f()
	}
}

// Blame says that this rank has seen another depart, revoke a group or abort. Call it before the
// program can learn of that.
//
// With this rank's own number, it says that this rank is about to do one of those. What it sees
// afterwards may be the effect, and is not passed on.
func (c *Client) Blame(rank int) {
	c.locked(func() {
		if !c.blamed[c.rank] {
			c.blame(rank)
		}
	})
}

// BlameEarlier is Blame for what cannot be the effect of this rank's own leaving.
func (c *Client) BlameEarlier(rank int) { c.locked(func() { c.blame(rank) }) }

func (c *Client) blame(rank int) {
	if rank < 0 {
		return
	}
	c.change()
	if !c.blamed[rank] && rank != c.rank {
		c.write(kindBlame, rank)
	}
	c.blamed[rank] = true
}

// Affected says that one of the program's operations is about to fail because of another rank. That is
// stronger than Blame, since the rank that failed first can also see the others depart.
func (c *Client) Affected() {
	c.locked(func() {
		if !c.affected && !c.blamed[c.rank] {
			c.affected = true
			c.change()
			c.write(kindAffected, c.rank)
		}
	})
}

// Recovered withdraws all blame: the job has gone on, and a later failure has another cause.
func (c *Client) Recovered() { c.locked(func() { c.withdraw() }) }

// Dropped says that the ranks have agreed to go on without one. It names that rank, since the launcher
// may hear of the recovery before it hears of the death.
func (c *Client) Dropped(rank int) {
	if rank >= 0 {
		c.locked(func() { c.write(kindDropped, rank) })
	}
}

// Blames returns a number that changes whenever blame is added, or 0 if there is no blame.
func (c *Client) Blames() uint64 {
	if c == nil {
		return 0
	}
	return c.generation.Load()
}

// Survived is Recovered, unless there has been more blame since Blames returned this number.
func (c *Client) Survived(blames uint64) {
	c.locked(func() {
		if c.generation.Load() == blames {
			c.withdraw()
		}
	})
}

func (c *Client) change() {
	c.changes++
	c.generation.Store(c.changes)
}

func (c *Client) withdraw() {
	c.generation.Store(0)
	clear(c.blamed)
	c.affected = false
	c.write(kindRecovered, c.rank)
}

// Exited gives a channel that is closed once the launcher knows that a rank's process has ended, on
// whatever host. What that process sent may still be on its way.
func (c *Client) Exited(rank int) (exited <-chan struct{}) {
	if rank < 0 {
		return nil
	}
	c.locked(func() {
		c.listening.Do(func() { go c.listen() })
		if c.exits[rank] == nil {
			c.exits[rank] = make(chan struct{})
			c.write(kindExited, rank)
		}
		exited = c.exits[rank]
	})
	return exited
}

func (c *Client) listen() {
	defer close(c.lost)
	heard := map[int]bool{}
	for b := make([]byte, recordBytes); ; {
		if _, err := io.ReadFull(c.conn, b); err != nil {
			return
		}
		r := parseRecord(b)
		c.locked(func() {
			if r.kind == kindTie {
				c.answer(r.group, r.rank)
			} else if exited := c.exits[r.rank]; exited != nil && !heard[r.rank] {
				heard[r.rank] = true
				close(exited)
			}
		})
	}
}

func (c *Client) write(kind byte, rank int) { c.send(record{kind: kind, rank: rank}) }

// send gives up on a supervisor that has gone: the job is ending then, and nobody is left to tell.
func (c *Client) send(r record) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(ioTimeout))
	_, _ = sys.WriteQuietly(c.conn, r.bytes())
}

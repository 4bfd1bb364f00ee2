package supervised

import (
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// patience bounds each wait for the supervisor, which always reads unless it has been stopped.
const patience = 10 * time.Second

// A Link is a rank's end of the channel. It stays open until the process ends, which is how the
// supervisor sees that behind a wrapper. Ranks are those of the whole job. The methods of a nil Link
// do nothing.
type Link struct {
	conn net.Conn
	rank int

	standing atomic.Uint64 // the count of changes while there is blame, or else 0

	mu       sync.Mutex
	changes  uint64
	blamed   map[int]bool
	affected bool
	exits    map[int]chan struct{}
}

var current atomic.Pointer[Link]

// Attach connects a process that has joined as this rank to its supervisor. It gives nil if the
// process has none, or cannot reach it.
func Attach(rank int) *Link {
	l := dial(os.Getenv(Variable), os.Getenv("SENNIT_ROOT"), rank)
	if l != nil {
		current.Store(l)
	}
	return l
}

// Current gives what Attach gave, or nil.
func Current() *Link { return current.Load() }

func dial(value, root string, rank int) *Link {
	address, ours := strings.CutPrefix(value, owner(rank, root))
	if !ours {
		return nil
	}
	dialer := net.Dialer{Timeout: patience}
	defer sys.CloseNextOnFork(&dialer.Control)()
	conn, err := dialer.Dial("unix", address)
	if err != nil {
		return nil
	}
	l := &Link{conn: conn, rank: rank, blamed: map[int]bool{}, exits: map[int]chan struct{}{}}
	l.write(kindAttach, rank)
	_ = conn.SetReadDeadline(time.Now().Add(patience)) // the read tells
	if _, err := io.ReadFull(conn, make([]byte, recordBytes)); err != nil {
		_ = conn.Close() // nothing depends on it
		return nil
	}
	_ = conn.SetReadDeadline(time.Time{})
	return l
}

// Blame says that this rank has seen another depart, revoke a group or abort. Call it before the
// program can learn of that.
//
// With this rank's own number, it says that this rank is about to do one of those. What it sees
// afterwards may be the effect, and is not passed on.
func (l *Link) Blame(rank int) { l.blame(rank, false) }

// BlameEarlier is Blame for what cannot be the effect of this rank's own leaving.
func (l *Link) BlameEarlier(rank int) { l.blame(rank, true) }

func (l *Link) blame(rank int, earlier bool) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.blamed[l.rank] && !earlier {
		return
	}
	if l.change(); l.blamed[rank] {
		return
	}
	if l.blamed[rank] = true; rank != l.rank {
		l.write(kindBlame, rank)
	}
}

// Affected says that one of the program's calls is about to fail because of another rank. Seeing a
// departure is less than that: a rank that has failed first can see the others go too.
func (l *Link) Affected() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.affected && !l.blamed[l.rank] {
		l.affected = true
		l.change()
		l.write(kindAffected, l.rank)
	}
}

// Recovered withdraws all blame: the job has gone on, and a later failure has another cause.
func (l *Link) Recovered() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.withdraw()
}

// Blames gives a number that stands for the blame so far, or 0 if there is none.
func (l *Link) Blames() uint64 {
	if l == nil {
		return 0
	}
	return l.standing.Load()
}

// Survived is Recovered, unless there has been more blame since Blames gave this number.
func (l *Link) Survived(blames uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.standing.Load() == blames {
		l.withdraw()
	}
}

func (l *Link) change() {
	l.changes++
	l.standing.Store(l.changes)
}

func (l *Link) withdraw() {
	l.standing.Store(0)
	clear(l.blamed)
	l.affected = false
	l.write(kindRecovered, l.rank)
}

// Exited gives a channel that is closed once the launcher knows that a rank's process has ended, on
// whatever host. What that process sent may still be on its way.
func (l *Link) Exited(rank int) <-chan struct{} {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.exits[rank] == nil {
		if len(l.exits) == 0 {
			go l.listen()
		}
		l.exits[rank] = make(chan struct{})
		l.write(kindExited, rank)
	}
	return l.exits[rank]
}

func (l *Link) listen() {
	heard := map[int]bool{}
	for r := make([]byte, recordBytes); ; {
		if _, err := io.ReadFull(l.conn, r); err != nil {
			return
		}
		_, rank := parseRecord(r)
		l.mu.Lock()
		if exited := l.exits[rank]; exited != nil && !heard[rank] {
			heard[rank] = true
			close(exited)
		}
		l.mu.Unlock()
	}
}

// write gives up on a supervisor that has gone: the job is ending then, and nobody is left to tell.
func (l *Link) write(kind byte, rank int) {
	_ = l.conn.SetWriteDeadline(time.Now().Add(patience))
	_, _ = l.conn.Write(record(kind, rank))
}

package shm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/wire"
)

// Supported says whether this system has shared-memory links.
const Supported = true

func socketName(id wire.ID) string { return fmt.Sprintf("@sennit/%x", id[:]) }

type listener struct{ unix *net.UnixListener }

// Listen starts listening for the node id.
func Listen(id wire.ID) (Listener, error) {
	var config net.ListenConfig
	defer sys.CloseNextOnFork(&config.Control)()
	l, err := config.Listen(context.Background(), "unix", socketName(id))
	if err != nil {
		return nil, fmt.Errorf("listening on a Unix socket: %w", sys.Plain(err))
	}
	return listener{l.(*net.UnixListener)}, nil
}

func (l listener) Accept() (Conn, error) {
	c, err := l.unix.AcceptUnix()
	if err != nil {
		return nil, sys.Plain(err)
	}
	return &conn{UnixConn: c, side: 1, memory: -1}, nil
}

func (l listener) Close() error { return l.unix.Close() }

type conn struct {
	*net.UnixConn
	side    int
	memory  int
	segment []byte
}

// Dial connects to the node id, and offers it a segment with rings of ringBytes.
func Dial(ctx context.Context, id wire.ID, ringBytes int) (Conn, error) {
	var dialer net.Dialer
	defer sys.CloseNextOnFork(&dialer.Control)()
	connected, err := dialer.DialContext(ctx, "unix", socketName(id))
	if errors.Is(err, unix.ECONNREFUSED) {
		return nil, ErrAbsent
	} else if err != nil {
		return nil, fmt.Errorf("connecting to its Unix socket: %w", sys.Plain(err))
	}
	c := &conn{UnixConn: connected.(*net.UnixConn), memory: -1}
	if err := c.offer(ringBytes); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

func (c *conn) offer(ringBytes int) (err error) {
	if err := c.checkUser(); err != nil {
		return err
	}
	if c.memory, err = makeSegment(ringBytes); err != nil {
		return err
	}
	if _, _, err := c.WriteMsgUnix([]byte{0}, unix.UnixRights(c.memory), nil); err != nil {
		return fmt.Errorf("passing the segment: %w", sys.Plain(err))
	}
	return c.Map()
}

func (c *conn) checkUser() error {
	peer, err := sys.PeerCredentials(c.UnixConn)
	if err != nil {
		return fmt.Errorf("asking who the peer is: %w", err)
	}
	if int(peer.Uid) != os.Geteuid() {
		return fmt.Errorf("the peer runs as another user (uid %d)", peer.Uid)
	}
	return nil
}

func (c *conn) Receive() error {
	if err := c.checkUser(); err != nil {
		return err
	}
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := c.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return err
	}
	c.memory = descriptorIn(control[:n]) // Map reports a missing segment
	return nil
}

func (c *conn) Map() (err error) {
	if c.memory < 0 {
		return fmt.Errorf("the segment did not arrive, perhaps because of %w", sys.Explain(unix.EMFILE))
	}
	defer c.closeMemory()
	c.segment, err = mapSegment(c.memory)
	return err
}

func (c *conn) closeMemory() {
	if c.memory >= 0 {
		_ = unix.Close(c.memory) // nothing is written through it
		c.memory = -1
	}
}

func (c *conn) Release() {
	_ = c.Close() // it may be closed already
	c.closeMemory()
	if c.segment != nil {
		unmap(c.segment)
		c.segment = nil
	}
}

func (c *conn) Detach() (Segment, error) {
	fd, err := sys.TakeDescriptor(c.UnixConn)
	if err != nil {
		return nil, err
	}
	s := &segment{fd: fd, memory: c.segment, side: c.side, boards: ring.OpenBoards(c.segment, c.side)}
	s.boards.HungUp = func() bool { return sys.PollNow([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}) > 0 }
	c.segment = nil
	return s, nil
}

package suite

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/sennit-go/sennit"
)

func encrypt(mode string) func(*sennit.Config) { return func(c *sennit.Config) { c.Encrypt = mode } }

// An onPath relays connections to a node. It keeps what it sees, and flips a bit in every so many bytes.
type onPath struct {
	addr string

	mu          sync.Mutex
	seen        []byte
	every, wait int
	flips       int
	helloBit    int // is flipped in the next answer, counting from 1
}

func standOnPath(t *testing.T, to *sennit.Node) *onPath {
	listener, err := net.Listen("tcp", loopback)
	must(t, err)
	id, target, _ := strings.Cut(to.Addr(), "@")
	p := &onPath{addr: id + "@" + listener.Addr().String()}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", target); err != nil {
				_ = near.Close()
			} else {
				go p.pass(near, far, false)
				go p.pass(far, near, true)
			}
		}
	}()
	return p
}

func (p *onPath) pass(from, to net.Conn, answers bool) {
	defer func() { _ = to.Close() }()
	const handshakeBytes = 8 << 10 // or fewer
	for buf, passed := make([]byte, 32<<10), 0; ; {
		n, err := from.Read(buf)
		p.mu.Lock()
		if p.seen = append(p.seen, buf[:n]...); p.every > 0 && passed > handshakeBytes {
			if p.wait -= n; p.wait < 0 {
				buf[n+p.wait] ^= 0x10
				p.wait, p.flips = p.every, p.flips+1
			}
		}
		if at := (p.helloBit-1)/8 - passed; answers && p.helloBit > 0 && at >= 0 && at < n {
			buf[at] ^= 1 << ((p.helloBit - 1) % 8)
			p.helloBit, p.flips = 0, p.flips+1
		}
		p.mu.Unlock()
		passed += n
		if _, failed := to.Write(buf[:n]); err != nil || failed != nil {
			return
		}
	}
}

func dialThrough(t *testing.T, p *onPath, a, b *sennit.Node) (ab, ba *sennit.Peer) {
	ab, err := a.Dial(deadline(t), p.addr)
	must(t, err)
	ba, err = b.Accept(deadline(t))
	must(t, err)
	return ab, ba
}

func dialOnly(c *sennit.Config) { c.Listen = "" }

func TestARelayedLinkIsEncryptedUnlessBothSayNever(t *testing.T) {
	for mode, hidden := range map[string]bool{"": true, "never": false} {
		s := setup{Transport: "tcp"}
		a, b := s.node(t, encrypt(mode), dialOnly), s.node(t, encrypt(mode))
		path := standOnPath(t, b)
		ab, ba := dialThrough(t, path, a, b)
		exchange(t, ab, ba)
		equal(t, "encrypted", [2]bool{ab.Stats().Encrypted, ba.Stats().Encrypted}, [2]bool{hidden, hidden})
		path.mu.Lock()
		for _, text := range [][]byte{payload(small, small), payload(large, small), []byte("candidates")} {
			equal(t, fmt.Sprintf("with %q, %.10q shows", mode, text), bytes.Contains(path.seen, text), !hidden)
		}
		path.mu.Unlock()
	}
}

func TestNeverIsRefusedWhereTheOtherEndEncrypts(t *testing.T) {
	s := setup{Transport: "tcp"}
	for _, modes := range [][2]string{{"never", ""}, {"", "never"}} {
		err := errOf(s.node(t, encrypt(modes[0])).Dial(deadline(t), standOnPath(t, s.node(t, encrypt(modes[1]))).addr))
		is(t, err, sennit.ErrRejected)
		mentions(t, err, "SENNIT_ENCRYPT=never")
	}
}

func TestAlwaysEncryptsLoopback(t *testing.T) {
	each(t, func(t *testing.T, s setup) {
		s.NoTimers = true
		b := s.node(t)
		ab, ba := connect(t, s.node(t, encrypt("always")), b)
		equal(t, "encrypted", ab.Stats().Encrypted && ba.Stats().Encrypted, s.Transport == "tcp")
		exchange(t, ab, ba)
		if s.Transport == "tcp" && s.Progress == "adaptive" {
			sendThresholds(t, ab, ba, b)
		}
	})
}

func TestAFlippedBitReplacesTheLink(t *testing.T) {
	s := setup{Transport: "tcp"}
	a, b := s.node(t, dialOnly), s.node(t)
	path := standOnPath(t, b)
	ab, ba := dialThrough(t, path, a, b)
	path.mu.Lock()
	path.every, path.wait = 700_001, 100_000
	path.mu.Unlock()
	ctx, sizes := deadline(t), []int{tiny, 5000, 60_000, 200_000}
	const messages = 60
	sent := background(func() (err error) {
		for i := 0; i < messages && err == nil; i++ {
			err = ab.Send(ctx, 1, payload(i, sizes[i%len(sizes)]))
		}
		return err
	})
	for i := range messages {
		must(t, receive(ctx, ba, 1, i, sizes[i%len(sizes)]))
	}
	must(t, errors.Join(<-sent, ab.Flush(ctx)))
	path.mu.Lock()
	defer path.mu.Unlock()
	if path.flips == 0 || ba.Stats().Resumes == 0 {
		t.Errorf("%d flips made %d new links", path.flips, ba.Stats().Resumes)
	}
}

func TestAFlippedBitInTheFirstHelloDoesNotFailTheDial(t *testing.T) {
	s := setup{Transport: "tcp"}
	for field, bit := range map[string]int{
		"magic": 8 * 3, "version": 8 * 9, "certificates": 8 * 12, "no secret": 8*12 + 1, "never": 8*12 + 5, "identity": 8 * 20, "nonce": 8 * 40,
	} {
		t.Run(field, func(t *testing.T) {
			a, b := s.node(t, dialOnly), s.node(t)
			path := standOnPath(t, b)
			path.mu.Lock()
			path.helloBit = bit + 1
			path.mu.Unlock()
			ab, ba := dialThrough(t, path, a, b)
			exchange(t, ab, ba)
			path.mu.Lock()
			defer path.mu.Unlock()
			equal(t, "flips", path.flips, 1)
		})
	}
}

package simnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/liveness"
)

type pair struct {
	*Net
	a, b           *Process
	at             netip.AddrPort
	client, server tcp.Conn
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// withPair connects a to b over a LAN that carries 10 MB a second.
func withPair(t *testing.T, config Config, test func(*testing.T, *pair)) {
	synctest.Test(t, func(t *testing.T) {
		p := &pair{Net: New(config)}
		defer p.Close()
		lan := p.LAN(time.Millisecond, 10e6)
		p.a, p.b = p.Host("a", lan).Start(), p.Host("b", lan).Start()
		p.at = netip.AddrPortFrom(p.b.Host().IP(), 7000)
		l := must(p.b.Listen(netip.Addr{}, 7000))
		p.client = must(p.a.Dial(t.Context(), p.at))
		p.server = must(l.Accept())
		test(t, p)
	})
}

func TestStreamIsWholeAcrossCutsAndPauses(t *testing.T) {
	sent := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	for seed := range uint64(30) {
		withPair(t, Config{Seed: seed, Rough: true, WindowBytes: 4096 << (seed % 6)}, func(t *testing.T, p *pair) {
			a, b := p.a.Host(), p.b.Host()
			a.Trip(3, func(Segment) { p.After(time.Second, p.Cut(a, b)) })
			a.Trip(9, func(Segment) { p.After(time.Second, p.Cut(b, a)) })
			a.Trip(15, func(Segment) { p.After(time.Second, p.b.Pause()) })
			go func() {
				must(p.client.Write(sent))
				_ = p.client.Close()
			}()
			if got, err := io.ReadAll(p.server); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("seed %d: read %d bytes of %d, or the wrong ones: %v", seed, len(got), len(sent), err)
			}
			if p.Now() < 2*time.Second {
				t.Errorf("seed %d: the faults delayed it by only %v", seed, p.Now())
			}
		})
	}
}

func TestSpeedIsThatOfTheLAN(t *testing.T) {
	withPair(t, Config{}, func(t *testing.T, p *pair) {
		go func() { must(p.client.Write(make([]byte, 10e6))) }()
		must(io.CopyN(io.Discard, p.server, 10e6))
		if p.Now() < time.Second || p.Now() > 1050*time.Millisecond {
			t.Errorf("a second's worth took %v", p.Now())
		}
	})
}

func TestPausedKernelAnswersUnlessTheWindowIsFull(t *testing.T) {
	withPair(t, Config{}, func(t *testing.T, p *pair) {
		p.b.Pause()
		longest := func() (silence time.Duration) {
			for range 200 {
				time.Sleep(100 * time.Millisecond)
				silence = max(silence, p.client.Sense().Silence)
			}
			return silence
		}
		if got := longest(); got > 1010*time.Millisecond {
			t.Errorf("an idle socket was silent for %v", got)
		}
		if n := must(must(p.client.Detach()).Write([][]byte{make([]byte, 1<<20)})); n != 256<<10 {
			t.Errorf("the send buffer took %d bytes", n)
		}
		time.Sleep(time.Second)
		must(p.client.(*conn).e.socket.Write([][]byte{{1}}))
		if got := longest(); got < 5*time.Second || p.client.Sense().Failing {
			t.Errorf("behind a full window: silent for at most %v, and now %+v", got, p.client.Sense())
		}
	})
}

func TestPartitionIsSilent(t *testing.T) {
	withPair(t, Config{}, func(t *testing.T, p *pair) {
		heal := p.Partition(p.a.Host(), p.b.Host())
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if _, err := p.a.Dial(ctx, p.at); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Dial: %v", err)
		}
		if got := p.client.Sense(); got.Silence < 5*time.Second || !got.Failing {
			t.Errorf("in the partition: %+v", got)
		}
		heal()
		time.Sleep(1100 * time.Millisecond)
		if got := p.client.Sense(); got.Silence > 1010*time.Millisecond || got.Failing {
			t.Errorf("after it: %+v", got)
		}
	})
}

func TestEndsOfAConnection(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*pair)
		want error
	}{
		"kill":  {func(p *pair) { p.b.Kill() }, io.EOF},
		"reset": {func(p *pair) { p.b.Host().Reset() }, syscall.ECONNRESET},
		"close with data unread": {func(p *pair) {
			must(p.client.Write([]byte{1}))
			time.Sleep(time.Second)
			_ = p.server.Close()
		}, syscall.ECONNRESET},
		"reboot": {func(p *pair) { p.After(3*time.Second, p.b.Host().PowerOff()) }, syscall.ECONNRESET},
	} {
		withPair(t, Config{}, func(t *testing.T, p *pair) {
			c.end(p)
			if _, err := p.client.Read(make([]byte, 1)); !errors.Is(err, c.want) || p.client.Sense().Silence != liveness.Never {
				t.Errorf("%s: read gave %v, want %v; then %+v", name, err, c.want, p.client.Sense())
			}
		})
	}
}

func TestAcceptQueueFillsAndADeadPortRefuses(t *testing.T) {
	withPair(t, Config{Backlog: 2}, func(t *testing.T, p *pair) {
		dial := func(want error) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()
			if _, err := p.a.Dial(ctx, p.at); !errors.Is(err, want) {
				t.Errorf("Dial gave %v, want %v", err, want)
			}
		}
		dial(nil)
		dial(nil)
		dial(context.DeadlineExceeded)
		p.b.Kill()
		dial(syscall.ECONNREFUSED)
		must(p.b.Host().Start().Listen(netip.Addr{}, 7000))
		dial(nil)
		p.b.Host().Reject()
		dial(syscall.ECONNREFUSED)
	})
}

func TestNodesTalk(t *testing.T) {
	withPair(t, Config{Rough: true}, func(t *testing.T, p *pair) {
		a, b := must(p.a.Node(sennit.Config{})), must(p.b.Node(sennit.Config{Listen: ":0"}))
		if err := must(a.Dial(t.Context(), b.Addr())).Send(t.Context(), 1, []byte("hello")); err != nil {
			t.Fatal(err)
		}
		buf := make([]byte, 16)
		if info := must(b.Recv(t.Context(), 1, buf)); string(buf[:info.Len]) != "hello" {
			t.Errorf("received %q", buf[:info.Len])
		}
	})
}

package links

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// The TCP beside a registered link is simulated here, and the link itself is not.

const simulatedLostAfter = 5 * time.Second

type twoHosts struct {
	*plugin
	net    *simnet.Net
	a, b   *simnet.Process
	ab, ba *sennit.Peer
}

func onTwoHosts(t *testing.T, test func(*testing.T, twoHosts)) {
	synctest.Test(t, func(t *testing.T) {
		h := twoHosts{plugin: newPlugin(t), net: simnet.New(simnet.Config{})}
		defer h.net.Close()
		lan := h.net.LAN(time.Millisecond, 10e6)
		h.a, h.b = h.net.Host("a", lan).Start(), h.net.Host("b", lan).Start()
		config := sennit.Config{Listen: ":0", Transports: h.name, LostAfter: simulatedLostAfter}
		a, err := h.a.Node(config)
		h.must(err)
		b, err := h.b.Node(config)
		h.must(err)
		h.ab, h.ba = h.connect(a, b, b.Addr())
		test(t, h)
	})
}

func TestAnExitIsProvenWhetherOrNotTheRegisteredLinkBreaks(t *testing.T) {
	for _, breaks := range []bool{false, true} {
		onTwoHosts(t, func(t *testing.T, h twoHosts) {
			h.must(h.ba.Send(h.ctx, 1, []byte("last words")))
			began := time.Now()
			h.b.Kill()
			if breaks {
				h.cut(errors.New("the other end has gone"))
			}
			<-h.ab.Done()
			var lost *sennit.LostError
			if took := time.Since(began); !errors.As(h.ab.Err(), &lost) || !lost.Proven || took > 2*time.Second {
				t.Errorf("breaks %v: after %v: %v", breaks, took, h.ab.Err())
			}
			h.receive(h.ab, []byte("last words"))
		})
	}
}

func TestAPausedPeerOnARegisteredLinkIsStalledAndNotLost(t *testing.T) {
	onTwoHosts(t, func(t *testing.T, h twoHosts) {
		resume := h.b.Pause()
		time.Sleep(3 * simulatedLostAfter)
		if health := h.ab.Health(); health != sennit.Stalled {
			t.Errorf("it is %v", health)
		}
		resume()
		h.check(h.name, h.ab, h.ba)
	})
}

func TestARegisteredLinkKeepsItsPeerAliveWhileTCPIsCut(t *testing.T) {
	onTwoHosts(t, func(t *testing.T, h twoHosts) {
		h.net.Partition(h.a.Host(), h.b.Host())
		time.Sleep(3 * simulatedLostAfter)
		if health := h.ab.Health(); health != sennit.Alive {
			t.Errorf("it is %v", health)
		}
		resume := h.b.Pause()
		h.pauseAcceptor(true)
		time.Sleep(simulatedLostAfter / 2)
		h.pauseAcceptor(false)
		resume()
		h.check(h.name, h.ab, h.ba)
	})
}

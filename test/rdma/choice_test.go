package rdma

import (
	"strings"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/node"
)

func TestItIsUsedOnlyIfBothEndsAllowPlainText(t *testing.T) {
	type setting struct{ transports, encrypt string }
	for _, c := range []struct {
		a, b setting
		want string
	}{
		{setting{"rdma", ""}, setting{"tcp,rdma", ""}, "rdma"},
		{setting{"", "never"}, setting{"rdma", ""}, "rdma"},
		{setting{"", ""}, setting{"rdma", ""}, "tcp"},
		{setting{"rdma", ""}, setting{"", ""}, "tcp"},
		{setting{"tcp", "never"}, setting{"rdma", "never"}, "tcp"},
		{setting{"rdma", ""}, setting{"tcp", "always"}, "tcp"},
	} {
		h, ends := newHost(t), []*end{}
		for _, s := range []setting{c.a, c.b} {
			given := config(s.transports)
			given.Encrypt = s.encrypt
			ends = append(ends, start(t, h, given))
		}
		connect(t, ends[0], ends[1])
		wantTransport(t, c.want, ends...)
		carry(t, ends[0], ends[1], 0, 100<<10)
		for i, s := range []setting{c.a, c.b} {
			if why := ends[i].peer.Stats().Fallback; strings.Contains(why, "no RDMA: the peer offered none") != (c.want == "tcp" && s.transports == "rdma") {
				t.Errorf("%+v: the fallback is %q", c, why)
			}
			if counts := ends[i].Counts(); c.want == "tcp" && (counts.Pairs != 0 || !strings.Contains(s.transports, "rdma") && counts.Slots != 0) {
				t.Errorf("%+v: a node that has no use for its devices has %+v", c, counts)
			}
		}
	}
}

func TestAlwaysEncryptingRulesItOut(t *testing.T) {
	c := config("shm,rdma")
	c.Encrypt = "always"
	if _, err := sennit.New(c); err == nil || !strings.Contains(err.Error(), "rdma, which cannot be encrypted") {
		t.Errorf("New gave %v", err)
	}
}

func TestNoDeviceIsOpenedUntilAPeerNeedsIt(t *testing.T) {
	h := newHost(t)
	a, b := start(t, h, config("rdma")), start(t, h, config("rdma"))
	(*node.Node)(a.Node).UseSmallRings() // as the short-lived nodes of wire-up do
	connect(t, a, b)
	if wantTransport(t, "tcp", a, b); a.Counts().Slots+b.Counts().Slots != 0 {
		t.Errorf("the devices have %+v and %+v", a.Counts(), b.Counts())
	}
}

func TestALowLimitOnLockedMemoryIsSlowerAndSaysSo(t *testing.T) {
	for name, c := range map[string]struct {
		limit int
		want  string
		reads bool
	}{
		"too low for the queues": {64 << 10, "tcp", false},
		"too low for a range":    {1800 << 10, "rdma", false},
		"as systemd sets it":     {8 << 20, "rdma", true},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.withLockLimit(t, c.limit, func() {
				a, b := start(t, h, config("rdma")), start(t, h, config("rdma"))
				connect(t, a, b)
				wantTransport(t, c.want, a, b)
				for number, size := range []int{8, 64 << 10, 3 << 20, 8} {
					carry(t, a, b, number, size)
				}
				if counts := b.Counts(); counts.Reads > 0 != c.reads || counts.PeakBytes > c.limit/4 || !strings.Contains(a.warnings(), "RLIMIT_MEMLOCK") ||
					!strings.Contains(a.peer.Stats().Fallback, "RLIMIT_MEMLOCK") {
					t.Errorf("the receiver has %+v, and the sender warns: %s", counts, a.warnings())
				}
			})
		})
	}
}

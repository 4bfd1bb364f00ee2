package metrics_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/metrics"
)

const bufferBytes, poolBytes = 8 << 20, 32 << 20

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func newNode(t *testing.T) *sennit.Node {
	node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: testkit.Secret, BufferBytes: bufferBytes, PoolBytes: poolBytes})
	must(t, err)
	t.Cleanup(func() { _ = node.Close(t.Context()) }) // the context has ended, so it does not wait
	return node
}

func connect(t *testing.T, a, b *sennit.Node) (ab, ba *sennit.Peer) {
	ab, err := a.Dial(testContext(t), b.Addr())
	must(t, err)
	ba, err = b.Accept(testContext(t))
	must(t, err)
	return ab, ba
}

// scrape gives each series by its name and label values, as in "peers alive".
func scrape(t *testing.T, node *sennit.Node) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	must(t, registry.Register(metrics.NewCollector(node)))
	families, err := registry.Gather()
	must(t, err)
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "sennit_")
			for _, label := range m.GetLabel() {
				name += " " + label.GetValue()
			}
			series[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return series
}

func want(t *testing.T, node *sennit.Node, values map[string]float64) {
	t.Helper()
	series := scrape(t, node)
	for name, value := range values {
		if got, there := series[name]; !there || got != value {
			t.Errorf("%s is not %v, in %v", name, value, series)
		}
	}
}

func TestFiguresFollowTheTrafficAndOutlastThePeer(t *testing.T) {
	ctx, a, b := testContext(t), newNode(t), newNode(t)
	ab, ba := connect(t, a, b)
	const small, large = 100, 1 << 20
	must(t, errors.Join(ab.Send(ctx, 1, make([]byte, small)), ab.Flush(ctx)))
	send := ab.StartSend(2, make([]byte, large))
	want(t, a, map[string]float64{"pending_operations": 1, "peers alive": 1, "peers stalled": 0, "buffer_limit_bytes": bufferBytes})
	if held := scrape(t, b)["buffered_bytes"]; held < small {
		t.Errorf("%v bytes are buffered, with a message of %d waiting", held, small)
	}
	for _, tag := range []sennit.Tag{1, 2} {
		_, err := ba.Recv(ctx, tag, make([]byte, large))
		must(t, err)
	}
	_, err := send.Wait(ctx)
	must(t, errors.Join(err, ab.Close(ctx), a.Close(ctx), b.Close(ctx)))
	want(t, a, map[string]float64{
		"sent_messages_total": 2, "sent_bytes_total": small + large, "announced_messages_total": 1, "received_messages_total": 0,
		"pending_operations": 0, "peers alive": 0, "ended_peers_total closed": 1, "ended_peers_total lost": 0,
	})
	want(t, b, map[string]float64{"received_messages_total": 2, "received_bytes_total": small + large, "sent_bytes_total": 0})
}

func TestSeriesDoNotGrowWithPeers(t *testing.T) {
	ctx, hub := testContext(t), newNode(t)
	before := slices.Sorted(maps.Keys(scrape(t, hub)))
	for i := range 10 {
		toHub, fromHub := connect(t, newNode(t), hub)
		must(t, errors.Join(toHub.Send(ctx, sennit.Tag(i), nil), toHub.Flush(ctx)))
		if i < 3 {
			toHub.Abort()
			<-fromHub.Done()
		}
	}
	want(t, hub, map[string]float64{"peers alive": 7, "ended_peers_total lost": 3, "received_messages_total": 10})
	if after := slices.Sorted(maps.Keys(scrape(t, hub))); len(after) != 17 || !slices.Equal(after, before) {
		t.Errorf("the series were %q, and are %q", before, after)
	}
}

func alloc(t *testing.T, node *sennit.Node, size int) *sennit.Buffer {
	b, err := node.Alloc(size)
	must(t, err)
	t.Cleanup(func() {
		if b.Bytes() != nil {
			b.Release()
		}
	})
	return b
}

func TestFiguresFollowBuffersAndRegions(t *testing.T) {
	const mib = 1 << 20
	ctx, a, b := testContext(t), newNode(t), newNode(t)
	ab, ba := connect(t, a, b)
	region, err := a.Expose(alloc(t, a, mib).Bytes()[:100], sennit.ReadWrite)
	must(t, err)
	_, err = ba.Open(ctx, region.Key())
	must(t, err)
	want(t, a, map[string]float64{
		"pool_bytes": mib, "pool_limit_bytes": poolBytes, "pool_idle_bytes": 0, "pool_lent_bytes": 0,
		"held_buffers": 1, "held_buffer_bytes": mib, "regions": 1, "region_bytes": 100, "remotes": 0,
	})
	want(t, b, map[string]float64{"pool_bytes": 0, "regions": 0, "remotes": 1})
	if ab.Stats().Transport != "shm" { // only Linux has it
		return
	}
	given := alloc(t, a, 2*mib)
	gave := make(chan error)
	go func() { gave <- ab.Give(ctx, 1, given) }()
	taken, _, err := ba.Take(ctx, 1)
	must(t, errors.Join(err, <-gave))
	defer taken.Release()
	want(t, a, map[string]float64{"pool_bytes": 3 * mib, "pool_lent_bytes": 2 * mib, "held_buffers": 1, "handed_over_buffers_total": 1})
	want(t, b, map[string]float64{"mapped_bytes": 3 * mib, "held_buffer_bytes": 2 * mib, "copied_once_messages_total": 0})
}

func TestSeriesOfMemoryComeWithItsUseAndStay(t *testing.T) {
	node, registry := newNode(t), prometheus.NewPedanticRegistry()
	must(t, registry.Register(metrics.NewCollector(node)))
	wantSeries := func(when string, want int) {
		t.Helper()
		if n, err := testutil.GatherAndCount(registry); n != want || err != nil {
			t.Errorf("%d series %s, and not %d: %v", n, when, want, err)
		}
	}
	wantSeries("at first", 17)
	region, err := node.Expose(make([]byte, 8), sennit.ReadOnly)
	must(t, err)
	wantSeries("with a region", 29)
	must(t, region.Close(testContext(t)))
	wantSeries("after its close", 29)
}

func TestNamesFollowTheConventions(t *testing.T) {
	node := newNode(t)
	alloc(t, node, 1) // so that it has every series
	problems, err := testutil.CollectAndLint(metrics.NewCollector(node))
	if err != nil || len(problems) > 0 {
		t.Error(err, problems)
	}
}

func TestTwoNodesShareARegistry(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for _, name := range []string{"front", "back"} {
		must(t, prometheus.WrapRegistererWith(prometheus.Labels{"node": name}, registry).Register(metrics.NewCollector(newNode(t))))
	}
	if n, err := testutil.GatherAndCount(registry, "sennit_sent_bytes_total"); n != 2 || err != nil {
		t.Error(n, err)
	}
}

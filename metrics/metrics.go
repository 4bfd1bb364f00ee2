// Package metrics exports a node's figures to Prometheus.
//
// There are 17 series, and 12 more once the node uses buffers or regions. No label names a peer, a space,
// a tag or a region. docs/reference/status.md lists them.
package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sennit-go/sennit"
)

// NewCollector gives a collector that reads [sennit.Node.Stats] once at each scrape, and costs
// nothing in between. After the node has closed it keeps giving the final figures.
//
// To have several nodes in one registry, label each with [prometheus.WrapRegistererWith].
func NewCollector(node *sennit.Node) prometheus.Collector { return &collector{node: node} }

type collector struct {
	node       *sennit.Node
	usesMemory atomic.Bool // it stays set, so that a series falls to zero and does not vanish
}

func (*collector) Describe(out chan<- *prometheus.Desc) {
	eachSeries(sennit.NodeStats{}, true, func(m prometheus.Metric) { out <- m.Desc() })
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	stats := c.node.Stats()
	if stats.Memory != (sennit.MemoryStats{PoolLimit: stats.Memory.PoolLimit}) {
		c.usesMemory.Store(true)
	}
	eachSeries(stats, c.usesMemory.Load(), func(m prometheus.Metric) { out <- m })
}

func eachSeries(stats sennit.NodeStats, withMemory bool, visit func(prometheus.Metric)) {
	series := func(kind prometheus.ValueType, name, help string, labels prometheus.Labels, value float64) {
		visit(prometheus.MustNewConstMetric(prometheus.NewDesc("sennit_"+name, help, nil, labels), kind, value))
	}
	counter := func(name, help string, value uint64) {
		series(prometheus.CounterValue, name, help, nil, float64(value))
	}
	gauge := func(name, help string, value int) { series(prometheus.GaugeValue, name, help, nil, float64(value)) }
	counter("sent_messages_total", "Messages sent.", stats.MessagesSent)
	counter("received_messages_total", "Messages that have reached this process.", stats.MessagesReceived)
	counter("sent_bytes_total", "Payload bytes sent.", stats.BytesSent)
	counter("received_bytes_total", "Payload bytes that have reached this process.", stats.BytesReceived)
	counter("announced_messages_total", "Sends that had to wait for their receive.", stats.Announced)
	counter("resumes_total", "Times that a new link took over after a peer's last one broke.", stats.Resumes)
	counter("resent_bytes_total", "Bytes written again, on another link.", stats.ResentBytes)
	counter("parks_total", "Waits that went to sleep.", stats.Parks)
	counter("wakeups_total", "Times that a link woke the node.", stats.Wakeups)
	gauge("pending_operations", "Operations under way.", stats.Pending)
	gauge("buffered_bytes", "Bytes that the node buffers now.", stats.BufferedBytes)
	gauge("buffer_limit_bytes", "The bound on buffered bytes, at which senders wait.", stats.BufferLimit)
	for i, count := range stats.Peers {
		health := sennit.Health(i)
		labels := prometheus.Labels{"health": health.String()}
		if health == sennit.Lost || health == sennit.Closed {
			series(prometheus.CounterValue, "ended_peers_total", "Peers that have been lost or closed.", labels, float64(count))
		} else {
			series(prometheus.GaugeValue, "peers", "Peers that are connected now.", labels, float64(count))
		}
	}
	if !withMemory {
		return
	}
	m := stats.Memory
	gauge("pool_bytes", "Memory of the buffers that the node has made, wherever they are now.", m.PoolBytes)
	gauge("pool_limit_bytes", "The bound on the pool, at which allocations fail.", m.PoolLimit)
	gauge("pool_idle_bytes", "The part of the pool that waits for reuse.", m.IdleBytes)
	gauge("pool_lent_bytes", "The part of the pool that is with peers.", m.LentBytes)
	gauge("mapped_bytes", "What the node maps of other nodes' pools.", m.MappedBytes)
	gauge("held_buffers", "Buffers that the program holds.", m.Buffers)
	gauge("held_buffer_bytes", "The lengths of the buffers that the program holds.", m.BufferBytes)
	gauge("regions", "Regions that the node has exposed, and that are not closed.", m.Regions)
	gauge("region_bytes", "The lengths of the node's regions.", m.RegionBytes)
	gauge("remotes", "Regions of peers that the node has opened.", m.Remotes)
	counter("handed_over_buffers_total", "Buffers that were given or lent with no copy.", m.HandedOver)
	counter("copied_once_messages_total", "Messages that were copied straight from a peer's buffer.", m.CopiedOnce)
}

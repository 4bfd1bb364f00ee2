// Package metrics exports a node's figures to Prometheus.
//
// The series are the same 17 whatever the node does: no label names a peer, a space or a tag.
// docs/reference/status.md lists them.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sennit-go/sennit"
)

// NewCollector gives a collector that reads [sennit.Node.Stats] once at each scrape, and costs
// nothing in between. After the node has closed it keeps giving the final figures.
//
// To have several nodes in one registry, label each with [prometheus.WrapRegistererWith].
func NewCollector(node *sennit.Node) prometheus.Collector { return collector{node} }

type collector struct{ node *sennit.Node }

func (c collector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c collector) Collect(out chan<- prometheus.Metric) {
	series := func(kind prometheus.ValueType, name, help string, labels prometheus.Labels, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("sennit_"+name, help, nil, labels), kind, value)
	}
	counter := func(name, help string, value uint64) {
		series(prometheus.CounterValue, name, help, nil, float64(value))
	}
	gauge := func(name, help string, value int) { series(prometheus.GaugeValue, name, help, nil, float64(value)) }
	stats := c.node.Stats()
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
}

// Package metrics exports a node's figures to Prometheus.
//
// The series are the same 17 whatever the node does: no label names a peer, a space or a tag.
// docs/status.md lists them.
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

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("sennit_"+name, help, labels, nil)
}

var (
	messagesSent     = describe("sent_messages_total", "Messages sent.")
	messagesReceived = describe("received_messages_total", "Messages that have reached this process.")
	bytesSent        = describe("sent_bytes_total", "Payload bytes sent.")
	bytesReceived    = describe("received_bytes_total", "Payload bytes that have reached this process.")
	announced        = describe("announced_messages_total", "Sends that had to wait for their receive.")
	resumes          = describe("resumes_total", "Times that a new link took over after a peer's last one broke.")
	resentBytes      = describe("resent_bytes_total", "Bytes written again, on another link.")
	parks            = describe("parks_total", "Waits that went to sleep.")
	wakeups          = describe("wakeups_total", "Times that a link woke the node.")
	peersEnded       = describe("ended_peers_total", "Peers that have been lost or closed.", "health")

	peers         = describe("peers", "Peers that are connected now.", "health")
	pending       = describe("pending_operations", "Operations under way.")
	bufferedBytes = describe("buffered_bytes", "Bytes that the node buffers now.")
	bufferLimit   = describe("buffer_limit_bytes", "The bound on buffered bytes, at which senders wait.")
)

func (c collector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c collector) Collect(out chan<- prometheus.Metric) {
	counter := func(desc *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	stats := c.node.Stats()
	counter(messagesSent, stats.MessagesSent)
	counter(messagesReceived, stats.MessagesReceived)
	counter(bytesSent, stats.BytesSent)
	counter(bytesReceived, stats.BytesReceived)
	counter(announced, stats.Announced)
	counter(resumes, stats.Resumes)
	counter(resentBytes, stats.ResentBytes)
	counter(parks, stats.Parks)
	counter(wakeups, stats.Wakeups)
	for _, health := range []sennit.Health{sennit.Lost, sennit.Closed} {
		counter(peersEnded, uint64(stats.Peers[health]), health.String())
	}
	for _, health := range []sennit.Health{sennit.Alive, sennit.Stalled, sennit.Unreachable} {
		gauge(peers, stats.Peers[health], health.String())
	}
	gauge(pending, stats.Pending)
	gauge(bufferedBytes, stats.BufferedBytes)
	gauge(bufferLimit, stats.BufferLimit)
}

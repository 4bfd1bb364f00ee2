package suite

import (
	"fmt"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

// The time should not grow with how many others wait.
func BenchmarkExactMatch(b *testing.B) {
	for _, others := range []string{"messages", "receives"} {
		for _, count := range []int{0, 1000, 100_000} {
			b.Run(fmt.Sprintf("%s=%d", others, count), func(b *testing.B) {
				node, ctx, buf := plain.node(b), b.Context(), make([]byte, 8)
				self, _ := connect(b, node, node)
				for i := range count {
					if tag := sennit.Tag(i + 1); others == "messages" {
						must(b, self.Send(ctx, tag, buf))
					} else {
						self.StartRecv(tag, buf)
					}
				}
				must(b, self.Flush(ctx))
				b.ReportAllocs()
				for b.Loop() {
					if err := self.Send(ctx, 0, buf); err != nil {
						b.Fatal(err)
					}
					if _, err := self.Recv(ctx, 0, buf); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

var reportProcessorTime = newRole("reportProcessorTime", func(c *child) error {
	go func() {
		for {
			c.hear()
			cpu := processorTime()
			c.say(int64(cpu))
		}
	}()
	return errOf(c.peer.Recv(c.ctx, 1, nil))
})

// It reports the share of a core that a process takes while it waits in Recv.
func BenchmarkIdleRecv(b *testing.B) {
	for _, transport := range transports() {
		b.Run(transport, func(b *testing.B) {
			p := setup{Transport: transport}.spawn(b, reportProcessorTime)
			p.tell()
			before := p.hearNumber()
			for b.Loop() {
				time.Sleep(time.Second)
			}
			p.tell()
			b.ReportMetric(100*float64(p.hearNumber()-before)/float64(b.Elapsed()), "%core")
			b.ReportMetric(0, "ns/op")
		})
	}
}

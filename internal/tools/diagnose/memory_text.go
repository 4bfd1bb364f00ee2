package diagnose

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/sennit-go/sennit/internal/inspect"
)

func writeMemory(m *inspect.Memory, mostRows int, w io.Writer) {
	bytes := func(n int) string { return size(float64(n)) }
	if m.PoolBytes+m.MappedBytes+m.Buffers > 0 {
		fmt.Fprintf(w, "  pool %s of %s (%s idle, %s with peers), holds %s (%s), maps %s of other pools\n", bytes(m.PoolBytes), bytes(m.PoolLimit),
			bytes(m.IdleBytes), bytes(m.LentBytes), count(m.Buffers, "buffer"), bytes(m.BufferBytes), bytes(m.MappedBytes))
	}
	if m.Remotes > 0 {
		fmt.Fprintf(w, "  has opened %s of its peers\n", count(m.Remotes, "region"))
	}
	if len(m.Regions) == 0 {
		return
	}
	shown := m.Regions[:min(len(m.Regions), mostRows)]
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "  REGION\tSIZE\tACCESS\tIN BUFFER\tPEERS\tDIRECT\tSTATE\n")
	for _, r := range shown {
		fmt.Fprintf(table, "  %d\t%s\t%s\t%s\t%d\t%d\t%s\n", r.Number, bytes(r.Bytes), either(r.Writable, "read-write", "read-only"),
			either(r.InBuffer, "yes", "no"), r.Peers, r.DirectPeers, either(r.Closing, "closing", "open"))
	}
	_ = table.Flush()
	if more := len(m.Regions) - len(shown) + m.RegionsOmitted; more > 0 {
		fmt.Fprintf(w, "  and %s\n", count(more, "more region"))
	}
}

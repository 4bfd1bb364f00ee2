package stream

import (
	"bytes"
	"slices"
	"testing"
)

// A table that passes the check must describe a message that survives its trip as segments.
func FuzzTable(f *testing.F) {
	f.Add([]byte{})
	f.Add(numbers(0))
	f.Add(numbers(4, 3, LargePartBytes, 0, LargePartBytes-1))
	f.Add(numbers(2, LargePartBytes, maxPiggybackBytes))
	f.Add(numbers(2, 1<<63, 1<<63))
	f.Add(numbers(markedTable+3, 2*5+1, 2*7, 2*LargePartBytes+1))
	f.Fuzz(func(t *testing.T, body []byte) {
		const maxBytes = 1 << 20
		c := decoder{rest: body}
		size, count, piggybackBytes := c.table(maxBytes)
		if c.bad {
			return
		}
		table := body[:len(body)-len(c.rest)]
		var parts, sent, small [][]byte
		lengths := decoder{rest: table}
		for i := range lengths.partCount() {
			n, fromDevice := lengths.part()
			parts = append(parts, bytes.Repeat([]byte{byte(i)}, int(n)))
			if fromDevice || n >= LargePartBytes {
				sent = append(sent, parts[i])
			} else {
				small = append(small, parts[i])
			}
		}
		in := inbound{table: table, allocators: &allocators{host: heap{}}}
		if err := in.allocate(); err != nil {
			t.Fatal(err)
		}
		segments, piggyback := split(parts)
		if lengths.marked { // split sees no device memory here
			segments, piggyback = split(small)
			segments = append(sent, segments...)
		}
		sent = segments
		received := in.segments
		if size > maxBytes || len(bytes.Join(parts, nil)) != size || len(sent) != count || len(received) != count || len(piggyback) != piggybackBytes {
			t.Fatalf("%d bytes in %d segments are sent as %d and received as %d", size, count, len(sent), len(received))
		}
		for i := range sent {
			copy(received[i], sent[i])
		}
		if in.piggyback = piggyback; !slices.EqualFunc(in.assemble(), parts, bytes.Equal) {
			t.Fatal("the parts came back changed")
		}
	})
}

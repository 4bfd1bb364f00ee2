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
	f.Fuzz(func(t *testing.T, body []byte) {
		const maxBytes = 1 << 20
		c := decoder{rest: body}
		size, count, piggybackBytes := c.table(maxBytes)
		if c.bad {
			return
		}
		table := body[:len(body)-len(c.rest)]
		var parts [][]byte
		lengths := decoder{rest: table}
		for i := range lengths.number() {
			parts = append(parts, bytes.Repeat([]byte{byte(i)}, int(lengths.number())))
		}
		in := inbound{table: table, allocator: heap{}}
		if err := in.allocate(); err != nil {
			t.Fatal(err)
		}
		sent, piggyback := split(parts)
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

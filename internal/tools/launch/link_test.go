package launch

import (
	"encoding/gob"
	"io"
	"reflect"
	"testing"
)

func TestEndsAreMergedWhileAHostIsNotReading(t *testing.T) {
	orders, input := io.Pipe()
	k := &link{encoder: gob.NewEncoder(input)}
	k.answered.Store(true)
	k.send(order{Start: true}) // its write waits for the reader below
	for rank := range 3 {
		k.sendEnded([]int{rank})
	}
	k.send(order{Stop: true})
	decoder := gob.NewDecoder(orders)
	for _, want := range []order{{Start: true}, {Ended: []int{0, 1, 2}}, {Stop: true}} {
		var got order
		if err := decoder.Decode(&got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v, want %+v", got, err, want)
		}
	}
}

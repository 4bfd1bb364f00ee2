//go:build cgo && linux

package gpu

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/sennit-go/sennit/internal/gpu/driver"
)

// A queue is a stream. Its events pass in order, so one goroutine waits for them all, while it has any.
type queue struct {
	context *context
	stream  driver.Stream
}

type wait struct {
	event driver.Event
	then  func(error)
}

var waits struct {
	sync.Mutex
	on map[queue][]wait
}

// spinTime is how long a copy is polled. To hand it to another goroutine, which the driver then
// wakes, adds up to a tenth of that.
const spinTime = time.Millisecond

// busyQueues counts a stream that has failed, so that its wait gives the error.
func busyQueues(parts [][]byte) []queue {
	return slices.DeleteFunc(streamsOf(parts), func(q queue) bool {
		idle, err := q.context.Idle(q.stream)
		return idle && err == nil
	})
}

// usingStreams is held for reading from when streams are looked up until the driver has been given them. An operation
// may find the stream of another's range, whose owner may destroy it as soon as that range has let go of it.
var usingStreams sync.RWMutex

// letGoOf returns when no operation is about to use a stream that a range has just lost.
func letGoOf(s driver.Stream) {
	if s != 0 && s != driver.Stream(NoStream) {
		usingStreams.Lock()
		defer usingStreams.Unlock()
	}
}

func (cuda) Busy(parts [][]byte) bool {
	usingStreams.RLock()
	defer usingStreams.RUnlock()
	return len(busyQueues(parts)) > 0
}

func (cuda) After(parts [][]byte, then func(error)) (waits bool) {
	usingStreams.RLock()
	defer usingStreams.RUnlock()
	busy := busyQueues(parts)
	var joining sync.Mutex
	var first error
	left := len(busy)
	for _, q := range busy {
		q.after(func(err error) {
			joining.Lock()
			defer joining.Unlock()
			if first, left = cmp.Or(first, err), left-1; left == 0 {
				then(first)
			}
		})
	}
	return len(busy) > 0
}

// after calls then, from another goroutine, when the queue's work so far is over.
func (q queue) after(then func(error)) {
	event, err := q.context.NewEvent(true)
	if err == nil {
		if err = q.context.Record(event, q.stream); err != nil {
			q.context.Destroy(event)
		}
	}
	if err != nil {
		go then(failed(err))
		return
	}
	waits.Lock()
	defer waits.Unlock()
	earlier, served := waits.on[q]
	if waits.on == nil {
		waits.on = map[queue][]wait{}
	}
	if waits.on[q] = append(earlier, wait{event, then}); !served {
		go q.serve()
	}
}

func (q queue) serve() {
	for batch := q.take(); batch != nil; batch = q.take() {
		for _, w := range batch {
			w.then(failed(q.context.Await(w.event)))
			q.context.Destroy(w.event)
		}
	}
}

// take gives the queue's waits. If it has none, the next needs a new goroutine.
func (q queue) take() []wait {
	waits.Lock()
	defer waits.Unlock()
	batch := waits.on[q]
	if waits.on[q] = nil; batch == nil {
		delete(waits.on, q)
	}
	return batch
}

// poll waits for an event, but no longer than spinTime.
func (c *context) poll(e driver.Event) (passed bool, err error) {
	for began := time.Now(); !passed && time.Since(began) < spinTime; {
		passed, err = c.Passed(e)
	}
	return passed, failed(err)
}

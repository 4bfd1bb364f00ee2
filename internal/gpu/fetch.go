//go:build cgo && linux

package gpu

import (
	"errors"
	"slices"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/gpu/driver"
)

// A fetch is a transfer's copy from an export. It is queued as soon as it is known, so that the GPU goes
// straight from one to the next.
type fetch struct {
	from   *neighbour
	export export
	source source
	copied driver.Event // or 0 if nothing has been queued
	err    error
}

func (t *transfer) Fetch(from device.Neighbour, encoded []byte) {
	f := &t.fetch
	f.from = from.(*neighbour)
	if f.export, f.err = parseExport(encoded, 0, len(t.parts[0])); f.err == nil {
		f.err = t.queueFetch(false)
	}
}

func (t *transfer) queueFetch(mayWait bool) error {
	c, f := t.contexts[0], &t.fetch
	s, err := f.from.open(c, &f.export, mayWait)
	if err != nil {
		return err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.ended {
		s.close()
		return device.ErrUnreachable
	}
	f.source = s
	if sender := s.own; sender != nil { // whose End must wait for the copy
		sender.mutex.Lock()
		defer sender.mutex.Unlock()
		if sender.ended {
			return device.ErrUnreachable
		} else if !slices.Contains(sender.readers, c) {
			sender.readers = append(sender.readers, c)
		}
	}
	if f.copied, err = c.NewEvent(false); err == nil {
		err = c.StartCopy(t.parts[0], s.bytes[:len(t.parts[0])], c.within)
	}
	if err == nil {
		err = c.Record(f.copied, c.within)
	}
	return failed(err)
}

func (t *transfer) Fetched(later func(error)) (done bool, err error) {
	c, f := t.contexts[0], &t.fetch
	switch {
	case errors.Is(f.err, errUnmapped):
		go func() {
			if err := t.queueFetch(true); err != nil {
				later(err)
			} else {
				queue{c, c.within}.after(later)
			}
		}()
		return false, nil
	case f.err != nil:
		return true, f.err
	}
	if done, err = c.poll(f.copied); !done {
		queue{c, c.within}.after(later)
	}
	return done, err
}

// endFetch is part of End. A context that has failed copies nothing more, so its errors do not matter.
func (t *transfer) endFetch() {
	if c, f := t.contexts[0], &t.fetch; f.copied != 0 {
		_ = c.Await(f.copied)
		c.Destroy(f.copied)
	}
	t.fetch.source.close()
	for _, c := range t.readers {
		_ = c.Drain(c.within)
	}
}

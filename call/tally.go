package call

import "context"

// A tally counts unfinished work, for those who wait until there is none. Its owner locks it.
type tally struct {
	count   int
	emptied chan struct{} // nil unless somebody waits
}

func (t *tally) add() { t.count++ }

func (t *tally) remove() {
	if t.count--; t.count == 0 && t.emptied != nil {
		close(t.emptied)
		t.emptied = nil
	}
}

// empty gives a channel that is closed when the count reaches zero, or nil if it is zero.
func (t *tally) empty() <-chan struct{} {
	if t.count > 0 && t.emptied == nil {
		t.emptied = make(chan struct{})
	}
	return t.emptied
}

// awaitClosed waits for what [tally.empty] gave.
func awaitClosed(ctx context.Context, empty <-chan struct{}) error {
	if empty == nil {
		return nil
	}
	select {
	case <-empty:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

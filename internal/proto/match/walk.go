package match

// Oldest gives the first waiting message, or nil.
func (w *Waiting[T]) Oldest() *Message[T] { return w.arrivals.Front() }

// Next gives the message that waits behind m, or nil. m must be waiting.
func (m *Message[T]) Next() *Message[T] { return m.arrival.Next() }

// LastOrder is at least the Order of every message that has been stamped so far.
func (w *Waiting[T]) LastOrder() uint64 { return w.order }

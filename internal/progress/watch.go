package progress

import "sync/atomic"

// Watch is what the spinner looks at while it does not hold the lock.
type Watch struct {
	words    []watchedWord
	sockets  socketSet
	ready    bool
	indirect int // of the words, those from Goroutines
}

type watchedWord struct {
	word *atomic.Uint64
	old  uint64
}

// Word ends the spin when word no longer holds old.
func (w *Watch) Word(word *atomic.Uint64, old uint64) {
	w.words = append(w.words, watchedWord{word, old})
}

// Socket ends the spin when fd can be read, or written if write is set.
func (w *Watch) Socket(fd int, write bool) { w.sockets.add(fd, write) }

// Goroutines says that goroutines bring this link's work, and that they change word, if that is not nil.
// Spinning would only keep a processor, and Go's poller, from them, so the caller parks unless another
// link is worth it.
func (w *Watch) Goroutines(word *atomic.Uint64) {
	if word == nil {
		word = &unchanging
	}
	w.Word(word, word.Load())
	w.indirect++
}

var unchanging atomic.Uint64

// Ready ends the spin at once.
func (w *Watch) Ready() { w.ready = true }

func (w *Watch) reset(interrupts *atomic.Uint64) {
	w.words = append(w.words[:0], watchedWord{interrupts, interrupts.Load()})
	w.sockets, w.ready, w.indirect = w.sockets[:0], false, 0
}

func (w *Watch) changed() bool {
	for _, watched := range w.words {
		if watched.word.Load() != watched.old {
			return true
		}
	}
	return false
}

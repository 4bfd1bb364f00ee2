package progress

// An engine that serves event loops is in the Block mode, so no goroutine spins, and its links are armed. But a loop
// that expects news may poll for a while in place of sleeping. It is then a caller that is trusted to be right back.

// Look gives the links a turn for such a loop, and reports whether any had work. It may release the lock meanwhile.
func (e *Engine) Look() (moved bool) {
	e.noTimer, e.trusted, e.leftAt = false, true, 0
	e.expect(nil)
	return e.pollAll()
}

// Rest says that the loop is about to sleep. The links are armed by the Unlock that follows, and stay so until the next Look.
func (e *Engine) Rest() { e.noTimer, e.quickLeave, e.heated = true, false, true }

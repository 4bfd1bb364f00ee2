package proto

// Spaces counts the spaces that are open, or that peers use.
func (c *Core) Spaces() int { return len(c.spaces) }

// ClosedRecords counts what is kept for closed spaces.
func (c *Core) ClosedRecords(s *Session) int { return len(c.closedNames.has) + len(s.flows.shutting) }

// Unsent reports whether a send has been emitted whole, and waits only to leave the host.
func (op *Op) Unsent() bool { return op.state == unsent }

// TakeLone reports whether TrySend's next long message would have counted as lone.
func (s *Session) TakeLone() bool { return s.core.heardSince(&s.out.loneMark) }

// Promised gives the credit that peers hold, in bytes and slots together.
func (c *Core) Promised() int { return c.bytes.promised + c.slots.promised }

// Load gives the load of all the work that is under way.
func (c *Core) Load() int { return c.load }

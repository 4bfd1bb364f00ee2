package main

import "time"

// longestStep is the most that the time between two readings counts for.
const longestStep = time.Second

// A clock leaves out the pauses of this process, so stopping the whole soak, or suspending the
// machine, is neither a stall nor a part of --time. It must be read more often than longestStep.
type clock struct {
	read    time.Time
	elapsed time.Duration
}

func (c *clock) now() time.Duration {
	at := time.Now()
	if !c.read.IsZero() {
		c.elapsed += min(at.Sub(c.read), longestStep)
	}
	c.read = at
	return c.elapsed
}

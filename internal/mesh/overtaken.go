package mesh

import (
	"errors"

	"github.com/sennit-go/sennit/internal/fault"
)

// Overtaken reports whether an attempt of a dial that succeeded was still under way when another
// link won, as when two nodes dial each other. That says nothing against its address.
func Overtaken(a fault.Attempt) bool { return errors.Is(a.Err, errUnanswered) }

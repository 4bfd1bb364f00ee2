// Package inject lets this module's tests make a node with a simulated network, or with no timers,
// without those being part of the public API.
package inject

import "github.com/sennit-go/sennit/internal/mesh"

// NewNode is sennit.New with options: it takes a sennit.Config and gives a *sennit.Node. Package
// sennit sets it.
var NewNode func(config any, options mesh.Options) (any, error)

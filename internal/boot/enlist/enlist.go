// Package enlist is the former name of package bootstrap.
package enlist

import "github.com/sennit-go/sennit/internal/boot/bootstrap"

type (
	Options = bootstrap.Options
	Roster  = bootstrap.Result
)

var Join = bootstrap.Join

package sennit

import (
	"github.com/sennit-go/sennit/internal/inject"
	"github.com/sennit-go/sennit/internal/node"
)

func init() {
	inject.NewNode = func(config any, options node.Options) (any, error) {
		n, err := node.New(node.Config(config.(Config)), options)
		return (*Node)(n), err
	}
}

package sennit

import (
	"time"

	"github.com/sennit-go/sennit/internal/inject"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/private"
)

// This file serves the callers that have yet to use package node directly.

type jobNode struct{ node *node.Node }

type failureFunc func(ID, error)

func init() {
	private.Node = func(n any) any { return jobNode{(*node.Node)(n.(*Node))} }
	inject.LastRejection = func(n any) (string, error) { return (*node.Node)(n.(*Node)).LastRejection() }
	inject.NewNode = func(config any, options node.Options) (any, error) {
		n, err := node.New(node.Config(config.(Config)), options)
		return (*Node)(n), err
	}
}

func (n jobNode) PeerOrStandIn(id ID, gone error) *Peer {
	return (*Peer)(n.node.PeerOrStandIn(id, gone))
}
func (n jobNode) EndStandIn(id ID, cause error)        { n.node.EndStandIn(id, cause) }
func (n jobNode) Sending(p *Peer) int                  { return (*node.Peer)(p).Sending() }
func (n jobNode) HasSession(id ID) bool                { return n.node.HasSession(id) }
func (n jobNode) OnFailure(failed func(ID, error))     { n.node.ObserveFailures(failureFunc(failed)) }
func (n jobNode) StallLimit() time.Duration            { return n.node.StallLimit() }
func (n jobNode) ReportExit(p *Peer, evidence error)   { (*node.Peer)(p).ReportExit(evidence) }
func (f failureFunc) OperationFailed(id ID, err error) { f(id, err) }

func (n jobNode) Seal(s *Space) (users []*Peer) {
	for _, p := range (*node.Space)(s).Seal() {
		users = append(users, (*Peer)(p))
	}
	return users
}

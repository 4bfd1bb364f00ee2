// Package caller uses each hot method as a program would, for TestHotMethodsCostNoCallOfTheirOwn.
package caller

import (
	"context"

	"github.com/sennit-go/sennit"
)

var (
	ctx      context.Context
	node     *sennit.Node
	peer     *sennit.Peer
	space    *sennit.Space
	match    sennit.Match
	buf      []byte
	requests []sennit.Request
	request  sennit.Request
)

func PeerSend() error                 { return peer.Send(ctx, 1, buf) }
func PeerRecv() (sennit.Info, error)  { return peer.Recv(ctx, 1, buf) }
func PeerStartSend() sennit.Request   { return peer.StartSend(1, buf) }
func PeerStartRecv() sennit.Request   { return peer.StartRecv(1, buf) }
func SpaceSend() error                { return space.Send(ctx, peer, 1, buf) }
func SpaceRecv() (sennit.Info, error) { return space.Recv(ctx, match, buf) }
func SpaceStartSend() sennit.Request  { return space.StartSend(peer, 1, buf) }
func SpaceStartRecv() sennit.Request  { return space.StartRecv(match, buf) }
func NodeRecv() (sennit.Info, error)  { return node.Recv(ctx, 1, buf) }
func Wait() (sennit.Info, error)      { return request.Wait(ctx) }
func WaitAll() error                  { return sennit.WaitAll(ctx, requests) }

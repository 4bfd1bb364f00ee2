package inspect

import "github.com/sennit-go/sennit/internal/wire"

// Unreceived sums the messages of one space, sender and tag that have reached a node, and that no receive has taken.
type Unreceived struct {
	// Space is "#" and a number unless the node has Opened it, since names are not sent.
	Space    string  `json:"space"`
	Opened   bool    `json:"opened"`
	Peer     wire.ID `json:"peer"`
	Rank     *int    `json:"rank"`
	Tag      uint64  `json:"tag,string"`
	Messages int     `json:"messages"`
	Bytes    uint64  `json:"bytes"`
	// Announced counts those of the messages whose senders wait for the receive.
	Announced int `json:"announced"`
}

package inspect

import "github.com/sennit-go/sennit/internal/wire"

// Memory is a node's buffers and regions. Its figures are those of sennit.MemoryStats.
type Memory struct {
	PoolBytes   int    `json:"pool_bytes"`
	PoolLimit   int    `json:"pool_limit"`
	IdleBytes   int    `json:"idle_bytes"`
	LentBytes   int    `json:"lent_bytes"`
	MappedBytes int    `json:"mapped_bytes"`
	Buffers     int    `json:"buffers"`
	BufferBytes int    `json:"buffer_bytes"`
	HandedOver  uint64 `json:"handed_over"`
	CopiedOnce  uint64 `json:"copied_once"`

	Regions        []Region `json:"regions"`
	RegionsOmitted int      `json:"regions_omitted"`
	RegionBytes    int      `json:"region_bytes"` // with those that are omitted
	Remotes        int      `json:"remotes"`
}

// Region is memory that the node has exposed. It must never have the key, which gives access to that memory.
type Region struct {
	Number   uint64 `json:"number"` // from 1, in the order in which they were exposed
	Bytes    int    `json:"bytes"`
	Writable bool   `json:"writable"`
	InBuffer bool   `json:"in_buffer"`
	Closing  bool   `json:"closing"`
	// Peers have opened it, and DirectPeers of them reach it by loads and stores. Once it is closing, they
	// are only those that are in the middle of an access.
	Peers       int `json:"peers"`
	DirectPeers int `json:"direct_peers"`
	// Holders names the first of those peers, once it is closing.
	Holders []Holder `json:"holders"`
}

// Holder is a peer that a region's close waits for.
type Holder struct {
	Peer wire.ID `json:"peer"`
	Rank *int    `json:"rank"`
}

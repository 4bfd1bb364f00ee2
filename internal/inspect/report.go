// Package inspect is a node's end of "sennit status": the report in which the node describes itself,
// and the socket that serves it. Package diagnose finds those sockets and analyses their reports.
//
// A node writes one JSON [Node] to a client of its own user, and hangs up. It reads nothing.
// The JSON names here are those of --json, and docs/reference/status.md promises that they stay.
package inspect

import (
	"reflect"

	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/wire"
)

// What one node's report holds at most.
const (
	MostOperations     = 1024
	MostPeers          = 1024
	MostRegions        = 1024
	MostHolders        = 8 // of one region
	MostUnreceived     = 1024
	MostUnreceivedTags = 32 // of one sender in one space
	mostGroups         = 64
	mostListedRanks    = 1024 // in one list

	MostTextBytes = 256 // in one string
)

// A State says whether a node has answered. It is set by the process that asked.
type State string

// A node's states.
const (
	Running State = "running"
	Stopped State = "stopped" // by a signal or a debugger
	Silent  State = "silent"  // it did not answer in time
)

// Node is one node. Unless it is Running, only the fields up to Error are known, and perhaps its rank and label.
type Node struct {
	ID      wire.ID `json:"id"`
	Host    string  `json:"host,omitempty"` // set only by sennit run
	PID     int     `json:"pid"`
	Program string  `json:"program"`
	State   State   `json:"state"`
	Error   string  `json:"error,omitempty"`

	Label
	Listen        string  `json:"listen"`
	UptimeSeconds float64 `json:"uptime_seconds"`
	Traffic
	BufferLimit       int         `json:"buffer_limit"`
	Memory            *Memory     `json:"memory"` // nil if it uses no buffers or regions
	Job               *Job        `json:"job"`
	Newcomer          bool        `json:"newcomer"` // it waits to be admitted to a job; set by the process that asked
	Peers             []Peer      `json:"peers"`
	PeersOmitted      int         `json:"peers_omitted"`
	PeersLost         int         `json:"peers_lost"`
	PeersClosed       int         `json:"peers_closed"`
	Operations        []Operation `json:"operations"`
	OperationsOmitted int         `json:"operations_omitted"`

	Unreceived        []Unreceived `json:"unreceived"`
	UnreceivedOmitted int          `json:"unreceived_omitted"` // messages, not rows
	UnreceivedPartial bool         `json:"unreceived_partial"` // some were not even counted, as they were being received
}

// Traffic is what is counted for a peer and for a whole node alike.
type Traffic struct {
	MessagesSent     uint64 `json:"messages_sent"`
	MessagesReceived uint64 `json:"messages_received"`
	BytesSent        uint64 `json:"bytes_sent"`
	BytesReceived    uint64 `json:"bytes_received"`
	Resumes          uint64 `json:"resumes"`
	BufferedBytes    int    `json:"buffered_bytes"`
	Rates            *Rates `json:"per_second"` // nil without an earlier sample
}

// Rates are per second, between two samples.
type Rates struct {
	MessagesSent     float64 `json:"messages_sent"`
	MessagesReceived float64 `json:"messages_received"`
	BytesSent        float64 `json:"bytes_sent"`
	BytesReceived    float64 `json:"bytes_received"`
}

// Peer is a node's connection to another.
type Peer struct {
	ID   wire.ID `json:"id"`
	Rank *int    `json:"rank"`
	Label
	Health    string    `json:"health"`
	Transport string    `json:"transport"`
	Why       string    `json:"why"`
	Encrypted bool      `json:"encrypted"`
	TLS       bool      `json:"tls"`
	Links     []Link    `json:"links"`
	Failed    []Attempt `json:"failed"`
	Traffic
}

// Link is a socket, or a pair of rings, which has no addresses.
type Link struct {
	Local         string `json:"local"`
	Remote        string `json:"remote"`
	BytesSent     uint64 `json:"bytes_sent"`
	BytesReceived uint64 `json:"bytes_received"`
}

// Attempt is an address that the first dial tried in vain.
type Attempt struct {
	Addr  string `json:"addr"`
	Error string `json:"error"`
}

// Operation is one that is under way. Its tags are strings in JSON, whose readers often keep only
// 53 bits of a number.
type Operation struct {
	Kind       string   `json:"kind"`
	State      string   `json:"state"`
	Space      string   `json:"space"`
	Peer       *wire.ID `json:"peer"`
	Rank       *int     `json:"rank"`
	Tag        uint64   `json:"tag,string"`
	Ignore     uint64   `json:"ignore,string"`
	Bytes      int      `json:"bytes"`
	AgeSeconds float64  `json:"age_seconds"`
	Awaited    bool     `json:"awaited"`
}

// Sanitize makes every string that pointer leads to short and printable, and every nil list an empty
// one. It uses reflection so that no field can be forgotten.
func Sanitize(pointer any) { sanitize(reflect.ValueOf(pointer)) }

func sanitize(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		text := v.String()
		if len(text) > MostTextBytes {
			text = text[:MostTextBytes-3] + "..."
		}
		v.SetString(safe.Printable(text))
	case reflect.Pointer:
		sanitize(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			sanitize(v.Field(i))
		}
	case reflect.Slice:
		if v.IsNil() {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		if v.Type().Elem().Kind() == reflect.Int { // lists of ranks are long
			return
		}
		for i := range v.Len() {
			sanitize(v.Index(i))
		}
	}
}

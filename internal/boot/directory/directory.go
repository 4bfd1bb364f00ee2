// Package directory has the table of a job's processes. It is packed, with 32 bytes for a rank, and an entry
// is unpacked only when it is looked up. Every rank holds all of it, so that reaching another never depends on a third.
package directory

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/base/ranks"
)

// MostRanks is how many processes a job can have, counting those that have gone.
const MostRanks = 1 << 20

// Version covers everything above the wire protocol that ranks must agree on, such as the collectives' algorithms.
const Version = 2

// NotLaunched is the Launched of a newcomer that the job's own launcher did not start.
const NotLaunched = -1

// An Entry is one process's node.
type Entry struct {
	ID   sennit.ID
	Addr string
	// Process was running when it joined, or soon before. It is zero where that cannot be told.
	Process process.Identity `json:",omitzero"`
	// Launched is the number by which the job's launcher knows the process. For the first ranks, that is the rank.
	Launched int `json:",omitempty"`
}

// A Job is what all the ranks must know alike.
type Job struct {
	Digest  string // of its identity
	Arbiter bool   `json:",omitempty"` // its launcher breaks ties between two halves
}

// Digest gives the digest of a job's identity.
func Digest(jobID string) string {
	sum := sha256.Sum256([]byte(jobID))
	return hex.EncodeToString(sum[:])
}

// A Table lists a job's processes by their world ranks. It never changes.
type Table struct {
	header
	first, later []byte       // the records of the first ranks, which longer tables share, and of the newcomers
	hostOf       []int        // by place
	hosts        []ranks.List // in the order of their first ranks
}

type header struct {
	Job      Job
	Places   []place
	Launched []int `json:",omitempty"` // of the newcomers
}

// A place is what the entries of one host usually have in common.
type place struct {
	Host string
	Addr string // with marks for the identity and the port
}

const idMark, portMark = "\x01", "\x02"

// A record has the node's identity, and then these numbers with the lowest byte first.
const placeAt, pidAt, startAt, portAt, recordBytes = 16, 20, 24, 30, 32

// New makes the table of a job's first ranks.
func New(job Job, entries []Entry) *Table {
	t := &Table{header: header{Job: job}}
	t.first = t.pack(entries)
	t.findHosts(0)
	return t
}

// Append gives a table that has newcomers after the ranks of t.
func (t *Table) Append(entries []Entry) *Table {
	next := &Table{header: header{t.Job, slices.Clip(t.Places), slices.Clip(t.Launched)}, first: t.first}
	next.later = slices.Concat(t.later, next.pack(entries))
	for _, e := range entries {
		next.Launched = append(next.Launched, e.Launched)
	}
	for _, host := range t.hosts {
		next.hosts = append(next.hosts, host.Clone())
	}
	next.findHosts(t.Len())
	return next
}

// pack gives the entries' records, and adds the places that they need.
func (t *Table) pack(entries []Entry) []byte {
	numbers := map[place]int{}
	for number, p := range t.Places {
		numbers[p] = number
	}
	records := make([]byte, len(entries)*recordBytes)
	for i, e := range entries {
		port, _ := strconv.ParseUint(e.Addr[strings.LastIndexByte(e.Addr, ':')+1:], 10, 16) // a node that only dials has none
		start, _ := strconv.ParseUint(e.Process.Start, 10, 48)                              // nor has an unknown process
		p := place{e.Process.Host, strings.NewReplacer(hex.EncodeToString(e.ID[:]), idMark, portText(port), portMark).Replace(e.Addr)}
		number, known := numbers[p]
		if !known || p.Host == "" { // a rank whose host is unknown counts as a host of its own
			number, numbers[p], t.Places = len(t.Places), len(t.Places), append(t.Places, p)
		}
		r := records[i*recordBytes:]
		copy(r, e.ID[:])
		binary.LittleEndian.PutUint32(r[placeAt:], uint32(number))
		binary.LittleEndian.PutUint32(r[pidAt:], uint32(e.Process.PID))
		binary.LittleEndian.PutUint64(r[startAt:], start|port<<48)
	}
	return records
}

func portText(port uint64) string { return ":" + strconv.FormatUint(port, 10) }

// findHosts numbers the places' hosts, and adds the ranks from one on to those.
func (t *Table) findHosts(from int) {
	numbers, count := map[string]int{}, 0
	for _, p := range t.Places {
		number, seen := numbers[p.Host]
		if !seen || p.Host == "" {
			number, numbers[p.Host], count = count, count, count+1
		}
		t.hostOf = append(t.hostOf, number)
	}
	t.hosts = append(t.hosts, make([]ranks.List, count-len(t.hosts))...)
	for rank := from; rank < t.Len(); rank++ {
		t.hosts[t.Host(rank)].Append(rank)
	}
}

// Len counts the ranks.
func (t *Table) Len() int { return (len(t.first) + len(t.later)) / recordBytes }

func (t *Table) record(rank int) []byte {
	if at := rank * recordBytes; at < len(t.first) {
		return t.first[at:]
	}
	return t.later[rank*recordBytes-len(t.first):]
}

func (t *Table) placeOf(rank int) uint32 { return binary.LittleEndian.Uint32(t.record(rank)[placeAt:]) }

// ID gives the identity of a rank's node.
func (t *Table) ID(rank int) sennit.ID { return sennit.ID(t.record(rank)[:placeAt]) }

// At unpacks a rank's entry.
func (t *Table) At(rank int) Entry {
	r, p := t.record(rank), t.Places[t.placeOf(rank)]
	e := Entry{ID: t.ID(rank), Launched: rank, Process: process.Identity{Host: p.Host, PID: int(binary.LittleEndian.Uint32(r[pidAt:]))}}
	e.Addr = strings.ReplaceAll(p.Addr, idMark, hex.EncodeToString(e.ID[:]))
	e.Addr = strings.ReplaceAll(e.Addr, portMark, portText(uint64(binary.LittleEndian.Uint16(r[portAt:]))))
	if start := binary.LittleEndian.Uint64(r[startAt:]) & (1<<48 - 1); start != 0 {
		e.Process.Start = strconv.FormatUint(start, 10)
	}
	if newcomer := rank - len(t.first)/recordBytes; newcomer >= 0 {
		e.Launched = t.Launched[newcomer]
	}
	return e
}

// Find gives the rank whose node has this identity, or -1. It reads the whole table.
func (t *Table) Find(id sennit.ID) int {
	for rank := range t.Len() {
		if r := t.record(rank); r[0] == id[0] && bytes.HasPrefix(r, id[:]) {
			return rank
		}
	}
	return -1
}

// Host gives the index of a rank's host in [Table.Hosts].
func (t *Table) Host(rank int) int { return t.hostOf[t.placeOf(rank)] }

// Hosts lists the ranks of each host, in order. A host is a set of processes that can see each other
// and share a loopback network. The caller must not change the lists.
func (t *Table) Hosts() []ranks.List { return t.hosts }

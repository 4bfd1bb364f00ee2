package call

import (
	"encoding/binary"
	"hash/fnv"
	"time"

	"github.com/sennit-go/sennit"
)

// spaceName includes the version of the format. The space is never closed, because a name serves
// only once, and servers and clients come and go.
const spaceName = "sennit/call/1"

// A tag says enough to queue, refuse or cancel a call without fetching its data:
//
//	63    61 60          24 23    0
//	|  kind |  name's hash |   id  |
const (
	idBits    = 24
	kindShift = 61

	idMask   sennit.Tag = 1<<idBits - 1
	kindMask sennit.Tag = 7 << kindShift
	hashMask            = ^(kindMask | idMask)
)

const (
	kindCall    sennit.Tag = iota << kindShift
	kindNotify             // a call whose reply has no data
	kindCancel             // the caller has given up
	kindExpire             // the same, because of its deadline
	kindReply              // this and the next go to the client
	kindSettled            // answers kindCancel or kindExpire: nothing more will come for this id
)

// toServer matches every kind before kindReply.
var toServer = sennit.Match{Ignore: ^kindReply}

// hashName is 64-bit FNV-1a, cut to its place in a tag.
func hashName(name string) sennit.Tag {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return sennit.Tag(hash.Sum64()<<idBits) & hashMask
}

const (
	maxNameBytes    = 255
	maxTextBytes    = 1024
	fixedBytes      = 9 // of a request: its timeout, and its name's length
	defaultMaxBytes = 64 << 20
)

type request struct {
	timeout time.Duration // 0 for none
	name    []byte
	data    []byte
}

func appendHeader(b []byte, timeout time.Duration, name string) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(timeout))
	return append(append(b, byte(len(name))), name...)
}

func parseRequest(b []byte) (r request, ok bool) {
	if len(b) < fixedBytes {
		return request{}, false
	}
	timeout, end := time.Duration(binary.LittleEndian.Uint64(b)), fixedBytes+int(b[fixedBytes-1])
	if timeout < 0 || end == fixedBytes || end > len(b) {
		return request{}, false
	}
	return request{timeout: timeout, name: b[fixedBytes:end], data: b[end:]}, true
}

// status is a reply's first byte. Data follows statusOK, and text any other.
type status byte

const (
	statusOK status = iota
	statusFailed
	statusPanic
	statusUnknown
	statusShutdown
	statusOverloaded
	statusTooLarge
	statusMalformed
	statusExpired
	statusCanceled
	statuses
)

// statusBytes is never written, so sends can share it.
var statusBytes = func() (b [statuses]byte) {
	for i := range b {
		b[i] = byte(i)
	}
	return b
}()

func (s status) bytes() []byte { return statusBytes[s : s+1] }

func parseReply(b []byte) (status, []byte) {
	if len(b) == 0 || status(b[0]) >= statuses {
		return statusMalformed, []byte("the reply has no known status")
	}
	return status(b[0]), b[1:]
}

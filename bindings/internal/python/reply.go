//go:build cgo

package python

import (
	"encoding/binary"
	"encoding/json"
)

// A reply is the outcome of a call.
type reply struct {
	later   bool // it will come through the port
	lazy    bool // nobody waits for it, so it need not wake the port's reader at once
	err     error
	objects []any // for Python to hold
	words   []uint64
	data    []byte
}

var later = reply{later: true}

func failed(err error) reply { return reply{err: err} }

func boolReply(b bool) reply {
	if b {
		return reply{words: []uint64{1}}
	}
	return reply{words: []uint64{0}}
}

func jsonReply(value any, objects ...any) reply {
	data, err := json.Marshal(value)
	return reply{err: err, objects: objects, data: data}
}

func (r reply) empty() bool {
	return r.err == nil && len(r.objects)+len(r.words)+len(r.data) == 0
}

// encode appends the token, whether the call failed, the counts of the handles, words and bytes, and
// then those, with the bytes aligned. A failure's bytes are its exception, in JSON.
func (r reply) encode(b []byte, token uint64) []byte {
	var failure uint64
	if r.err != nil {
		r, failure = jsonReply(exceptionOf(r.err)), 1
	}
	for _, word := range [...]uint64{token, failure, uint64(len(r.objects)), uint64(len(r.words)), uint64(len(r.data))} {
		b = binary.NativeEndian.AppendUint64(b, word)
	}
	for _, object := range r.objects {
		b = binary.NativeEndian.AppendUint64(b, handles.add(object))
	}
	for _, word := range r.words {
		b = binary.NativeEndian.AppendUint64(b, word)
	}
	return align(append(align(b), r.data...))
}

// align pads to a multiple of 16 bytes, which suits an array of any type.
func align(b []byte) []byte { return append(b, make([]byte, -len(b)&15)...) }

//go:build cgo && linux

package mpi

import (
	"strings"
	"sync"
	"unsafe"

	"github.com/sennit-go/sennit/bindings/internal/mpi/abi"
	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/bindings/internal/mpi/fileio"
)

// A representation is the form that data has in a file.
type representation struct {
	name     string
	external bool // it is external32

	read, write, extent, state pointer // the program's own; extent is 0 for a predefined one
}

var (
	nativeRepresentation      = &representation{name: "native"}
	predefinedRepresentations = map[string]*representation{
		"native": nativeRepresentation, "internal": {name: "internal"}, "external32": {name: "external32", external: true},
	}
	registeredRepresentations sync.Map // by name
)

func representationOf(name string) *representation {
	if r, found := registeredRepresentations.Load(name); found {
		return r.(*representation)
	}
	r := predefinedRepresentations[strings.ToLower(name)] // ROMIO takes capitals too
	if r == nil {
		fail(abi.ERR_UNSUPPORTED_DATAREP, "the data representation %q is not native, internal or external32, and has not been registered", name)
	}
	return r
}

func RegisterDatarep(name *byte, read, write, extent, state pointer) {
	r := &representation{name: textAt(name), read: read, write: write, extent: extent, state: state}
	if r.name == "" || len(r.name) >= abi.MAX_DATAREP_STRING {
		fail(errArg, "the name of a data representation has 1 to %d bytes", abi.MAX_DATAREP_STRING-1)
	} else if extent == 0 {
		fail(errArg, "the function for extents is NULL")
	}
	taken := predefinedRepresentations[r.name] != nil
	if !taken {
		_, taken = registeredRepresentations.LoadOrStore(r.name, r)
	}
	if taken {
		fail(abi.ERR_DUP_DATAREP, "the data representation %q exists already", r.name)
	}
}

// layout gives a type as it lies in the file.
func (r *representation) layout(t *typeObject) *datatype.Type {
	if r.external {
		return t.external()
	} else if r.extent != 0 {
		return t.resizedTo(r.sizeOf)
	}
	return t.Type
}

func (r *representation) sizeOf(predefined handle) (size int) {
	if code := callBack(r.extent, uintptr(predefined), uintptr(unsafe.Pointer(&size)), uintptr(r.state)); code != 0 {
		fail(abi.ERR_CONVERSION, "the extent function of %q has returned %d", r.name, code)
	} else if size < 1 || size > fileio.MaxElementBytes {
		fail(abi.ERR_CONVERSION, "the extent function of %q has given %d, which is not from 1 to %d", r.name, size, fileio.MaxElementBytes)
	}
	return size
}

// A fileData is the program's buffer, as the data of an access.
type fileData struct {
	fileio.Access
	buffer    buffer
	converted bool
	packed    int // how much of the buffer has been moved, unless it is direct
}

// bind sets the size of an access, and how its data moves.
func (r *representation) bind(d *fileData, dtype handle) {
	b := d.buffer
	switch {
	case b.bytes == 0:
	case r.external:
		d.convert(b.layout.ExternalSize, d.external32())
	case r.extent != 0:
		r.bindRegistered(d, dtype)
	default:
		d.bindNative()
	}
}

func (d *fileData) bindNative() {
	b := d.buffer
	if d.Bytes = b.bytes; b.layout.Contiguous(b.count) && !b.onGPU() {
		d.Direct = b.at.Add(b.layout.TrueLower).Bytes(b.bytes)
		return
	}
	d.Move = func(piece []byte) error {
		err := d.copy(piece)
		d.packed += len(piece)
		return err
	}
}

// copy fills a piece from where the buffer has got to, or for a read does the reverse.
func (d *fileData) copy(piece []byte) error {
	move := d.buffer.unpack
	if d.Write {
		move = d.buffer.pack
	}
	if err := move(piece, d.packed); err != nil {
		return toFileError(classify(err))
	}
	return nil
}

func (d *fileData) convert(itemBytes int, step func([]byte) (int, error)) {
	const limit = 1 << 60
	if itemBytes >= limit/d.buffer.count {
		fail(errCount, "%d items of %d bytes in the file are too many", d.buffer.count, itemBytes)
	}
	d.Bytes, d.converted = d.buffer.count*itemBytes, true
	d.Convert(step)
}

func (d *fileData) external32() func([]byte) (int, error) {
	b := d.buffer
	room := make([]byte, min(b.bytes, 64<<10))
	return func(converted []byte) (done int, err error) {
		for {
			var n, packedBytes int
			if packed := room[:min(len(room), b.bytes-d.packed)]; d.Write {
				err = d.copy(packed)
				n, packedBytes = b.layout.Encode(converted[done:], packed, d.packed)
			} else {
				n, packedBytes = b.layout.Decode(converted[done:], packed, d.packed)
				err = d.copy(packed[:packedBytes])
			}
			if done, d.packed = done+n, d.packed+packedBytes; n == 0 || done == len(converted) || err != nil {
				return done, err
			}
		}
	}
}

func (r *representation) bindRegistered(d *fileData, dtype handle) {
	b, function := d.buffer, r.read
	if d.Write {
		function = r.write
	}
	sizes := map[*datatype.Type]int{}
	inFile := typeOf(dtype).resizedTo(func(predefined handle) int {
		t, size := typeOf(predefined), r.sizeOf(predefined)
		if sizes[t.Unit] = size; function == 0 && size != t.Size {
			fail(abi.ERR_CONVERSION, "%q has no function to convert a type of %d bytes, to which it gives %d", r.name, t.Size, size)
		}
		return size
	})
	if function == 0 {
		d.bindNative()
		return
	} else if b.onGPU() {
		fail(abi.ERR_UNSUPPORTED_OPERATION, "the conversion functions of %q cannot be given a buffer on a GPU", r.name)
	}
	position := 0 // in predefined types
	d.convert(inFile.Size, func(converted []byte) (done int, _ error) {
		count, packed := 0, d.packed
		for unit, many := range b.layout.Units(b.count, d.packed) {
			n := min(many, (len(converted)-done)/sizes[unit])
			if count, done, packed = count+n, done+n*sizes[unit], packed+n*unit.Size; n < many {
				break
			}
		}
		if count == 0 {
			return 0, nil
		}
		code := callBack(function, uintptr(b.at), uintptr(dtype), uintptr(count), uintptr(unsafe.Pointer(&converted[0])), uintptr(position), uintptr(r.state))
		if code != 0 {
			return 0, toFileError(newFailure(abi.ERR_CONVERSION, "a conversion function of %q has returned %d", r.name, code))
		}
		position, d.packed = position+count, packed
		return done, nil
	})
}

// outcome takes the number of bytes that have moved in the file.
func (d *fileData) outcome(done int, err error) outcome {
	o := emptyOutcome
	if !d.converted {
		o.bytes = done
	} else if err == nil {
		o.bytes = d.packed
	}
	return o
}

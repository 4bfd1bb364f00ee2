//go:build cgo

package python

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/job"
)

// A family, with a size, is the type of an array's elements.
type family uint8

const (
	other family = iota
	unsignedInts
	signedInts
	floats
	bfloats
	complexes
	bools
)

// An element is the type that a collective runs on. An item of a complex array is two.
type element struct {
	bytes int
	run   func(ctx context.Context, t *coll.Team, a coll.Args, send, recv []byte) error
	start func(t *coll.Team, a coll.Args, send, recv []byte) *coll.Started
}

func elementOf[T job.Number]() *element {
	return &element{
		binary.Size(T(0)),
		func(ctx context.Context, t *coll.Team, a coll.Args, send, recv []byte) error {
			return coll.Run(ctx, t, a, elements[T](send), elements[T](recv))
		},
		func(t *coll.Team, a coll.Args, send, recv []byte) *coll.Started {
			return coll.Start(t, a, elements[T](send), elements[T](recv))
		},
	}
}

// elementTypes is by family and then the size of an item.
var elementTypes = [...][17]*element{
	unsignedInts: {1: elementOf[uint8](), 2: elementOf[uint16](), 4: elementOf[uint32](), 8: elementOf[uint64]()},
	signedInts:   {1: elementOf[int8](), 2: elementOf[int16](), 4: elementOf[int32](), 8: elementOf[int64]()},
	floats:       {2: elementOf[job.Float16](), 4: elementOf[float32](), 8: elementOf[float64]()},
	bfloats:      {2: elementOf[job.BFloat16]()},
	complexes:    {8: elementOf[float32](), 16: elementOf[float64]()},
	bools:        {1: elementOf[uint8]()},
}

var nativeOrders = map[bool]string{true: "@=<", false: "@=>!"}[binary.NativeEndian.Uint16([]byte{1, 0}) == 1]

// An itemType is what a buffer's format says.
type itemType struct {
	family family
	bytes  int
	format string // if the family is other
}

func itemTypeOf(format string, itemBytes int) itemType {
	t, code := itemType{bytes: itemBytes}, format
	if len(code) > 1 && strings.IndexByte(nativeOrders, code[0]) >= 0 {
		code = code[1:]
	}
	switch code {
	case "B", "H", "I", "L", "Q", "N":
		t.family = unsignedInts
	case "b", "h", "i", "l", "q", "n":
		t.family = signedInts
	case "e", "f", "d":
		t.family = floats
	case "bfloat16":
		t.family = bfloats
	case "Zf", "Zd", "F", "D":
		t.family = complexes
	case "?":
		t.family = bools
	}
	if itemBytes >= len(elementTypes[0]) || elementTypes[t.family][itemBytes] == nil {
		t.family, t.format = other, format
	}
	return t
}

func (t itemType) String() string {
	if name := [...]string{other: "", "uint", "int", "float", "bfloat", "complex", "bool"}[t.family]; t.family == bools {
		return name
	} else if t.family != other {
		return fmt.Sprint(name, 8*t.bytes)
	}
	return fmt.Sprintf("format %q", t.format)
}

// moved gives the element as which items are moved. That is a byte, unless a rank in Go would use the same number.
func (t itemType) moved() *element {
	if t.family == unsignedInts || t.family == signedInts || t.family == floats && t.bytes > 2 {
		return elementTypes[t.family][t.bytes]
	}
	return elementTypes[unsignedInts][1]
}

// A reduction's number is its place in this table.
var reductions = []struct {
	name        string
	op, onBools *job.Op // which are those of NumPy
}{
	{"sum", &job.Sum, &job.Or}, {"prod", &job.Prod, &job.And}, {"min", &job.Min, &job.And}, {"max", &job.Max, &job.Or},
	{"avg", &job.Avg, nil}, {"and", &job.And, &job.And}, {"or", &job.Or, &job.Or}, {"xor", &job.Xor, &job.Xor},
}

var complexProducts = map[int]*job.Op{8: complexProduct[float32](), 16: complexProduct[float64]()}

func complexProduct[T float32 | float64]() *job.Op {
	return new(job.NewOp("complex product", 2, func(dst, left, right []T) {
		for i := 0; i < len(dst); i += 2 { // the conversions keep a processor from fusing, so that all give the same bits
			a, b, c, d := left[i], left[i+1], right[i], right[i+1]
			dst[i], dst[i+1] = T(a*c)-T(b*d), T(a*d)+T(b*c)
		}
	}))
}

// reduced gives the element and the operation for a reduction of such items.
func (t itemType) reduced(number int) (*element, *job.Op, error) {
	r := &reductions[number]
	op := r.op
	switch {
	case t.family == other:
		return nil, nil, mistyped{fmt.Errorf("%s needs bools, integers, float16, bfloat16, float32, float64, complex64 or complex128 in native byte order, not %v", r.name, t)}
	case op == &job.Avg && (t.family <= signedInts || t.family == bools):
		return nil, nil, mistyped{fmt.Errorf("avg needs floating-point numbers, not %v", t)}
	case (t.family == floats || t.family == bfloats) && (op == &job.And || op == &job.Or || op == &job.Xor):
		return nil, nil, mistyped{fmt.Errorf("%s needs integers or bools, not %v", r.name, t)}
	case t.family == bools:
		op = r.onBools
	case t.family == complexes && op == &job.Prod:
		op = complexProducts[t.bytes]
	case t.family == complexes && op != &job.Sum && op != &job.Avg:
		return nil, nil, mistyped{fmt.Errorf("%v takes sum, prod and avg, not %s", t, r.name)}
	}
	return elementTypes[t.family][t.bytes], op, nil
}

package reduce

import "reflect"

// A Kind names a type of element in a collective's signature. It is below 16. Go's own types have
// reflect's numbers, and the two half types have numbers that no Number has there.
type Kind uint8

// The kinds.
const (
	KindInt Kind = iota + 2
	KindInt8
	KindInt16
	KindInt32
	KindInt64
	KindUint
	KindUint8
	KindUint16
	KindUint32
	KindUint64
	KindFloat16
	KindFloat32
	KindFloat64
	KindBFloat16
	kinds
)

// KindOf gives the kind of T. A type that is defined from Float16 or BFloat16 is only a uint16.
func KindOf[T Number]() Kind {
	switch any((*T)(nil)).(type) { // the commonest types, which reflect would take several times as long over
	case *float64:
		return KindFloat64
	case *float32:
		return KindFloat32
	case *byte:
		return KindUint8
	case *Float16:
		return KindFloat16
	case *BFloat16:
		return KindBFloat16
	}
	return Kind(reflect.TypeFor[T]().Kind())
}

// Valid reports whether some Number has this kind.
func (k Kind) Valid() bool { return k >= KindInt && k < kinds }

func (k Kind) floating() bool { return k >= KindFloat16 }

func (k Kind) String() string {
	switch k {
	case KindFloat16:
		return "float16"
	case KindBFloat16:
		return "bfloat16"
	}
	return reflect.Kind(k).String()
}

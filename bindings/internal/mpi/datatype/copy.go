package datatype

import "unsafe"

// This file is the package's only unsafe code. It trusts an MPI program's word that its items lie
// at an address, as any MPI library must.

// Address is a place in memory that Go does not manage, or that is kept alive by other means. It is
// no pointer, because MPI_BOTTOM and MPI_IN_PLACE are small numbers, and offsets may lead outside an object.
type Address uintptr

// Add gives the address so many bytes further on.
func (a Address) Add(bytes int) Address { return a + Address(bytes) }

// Bytes gives the memory at an address.
func (a Address) Bytes(length int) []byte {
	if length == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(a.pointer()), length)
}

func (a Address) pointer() unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&a)) }

// Pack fills packed from the items at an address. Its length says how many, and may end within one.
func (t *Type) Pack(packed []byte, from Address) { t.moveAll(cursor{rest: packed}, from) }

// Unpack is Pack the other way.
func (t *Type) Unpack(packed []byte, to Address) { t.moveAll(cursor{rest: packed, unpack: true}, to) }

func (t *Type) moveAll(c cursor, at Address) {
	if t.Size > 0 {
		c.items(t, at, (len(c.rest)+t.Size-1)/t.Size)
	}
}

type cursor struct {
	rest   []byte
	unpack bool
}

func (c *cursor) items(t *Type, at Address, count int) {
	switch {
	case t.Contiguous(count):
		c.run(at.Add(t.TrueLower), count*t.Size)
	case t.solid:
		c.runs(at.Add(t.TrueLower), t.Size, count, t.Extent)
	default:
		for ; count > 0 && len(c.rest) > 0; count, at = count-1, at.Add(t.Extent) {
			for i := range t.parts {
				c.part(&t.parts[i], at)
			}
		}
	}
}

func (c *cursor) part(p *Part, at Address) {
	at = at.Add(p.Offset)
	if p.Of.Contiguous(p.Length) {
		c.runs(at.Add(p.Of.TrueLower), p.Length*p.Of.Size, p.Count, p.Stride)
		return
	}
	for i := 0; i < p.Count && len(c.rest) > 0; i++ {
		c.items(p.Of, at.Add(i*p.Stride), p.Length)
	}
}

// runs moves count runs of one length, stride bytes apart.
func (c *cursor) runs(at Address, length, count, stride int) {
	switch whole := count*length <= len(c.rest); {
	case whole && length == 4:
		words[[4]byte](c, at, count, stride)
	case whole && length == 8:
		words[[8]byte](c, at, count, stride)
	default:
		for i := 0; i < count && len(c.rest) > 0; i++ {
			c.run(at.Add(i*stride), length)
		}
	}
}

func (c *cursor) run(at Address, length int) {
	if memory := at.Bytes(min(length, len(c.rest))); c.unpack {
		c.rest = c.rest[copy(memory, c.rest):]
	} else {
		c.rest = c.rest[copy(c.rest, memory):]
	}
}

// words is runs with no call for each.
func words[W [4]byte | [8]byte](c *cursor, at Address, count, stride int) {
	packed := unsafe.Slice((*W)(unsafe.Pointer(unsafe.SliceData(c.rest))), count)
	if c.unpack {
		for i := range packed {
			*(*W)(at.Add(i * stride).pointer()) = packed[i]
		}
	} else {
		for i := range packed {
			packed[i] = *(*W)(at.Add(i * stride).pointer())
		}
	}
	var word W
	c.rest = c.rest[count*len(word):]
}

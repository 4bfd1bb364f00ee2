//go:build linux

package gpumem

import (
	"fmt"
	"math"
	"sync"

	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/memory"
)

// Copy is the built-in copy for memory of either kind. It comes after the work on the default stream.
func Copy(dst, src []byte) error {
	n := min(len(dst), len(src))
	if !Holds(dst[:n]) && !Holds(src[:n]) {
		copy(dst, src)
		return nil
	}
	for _, end := range [...][]byte{dst[:n], src[:n]} {
		loan, err := Lend(end)
		if err != nil {
			return err
		}
		defer loan.End()
	}
	return copyLent(dst, src)
}

func copyLent(dst, src []byte) error {
	if err := cuda.Copy(dst, src); err != nil {
		return fmt.Errorf("%w: %w", ErrCopy, err)
	}
	return nil
}

// Pack is [datatype.Type.PackAt] for items of either kind. packed must be host memory.
func Pack(t *datatype.Type, packed []byte, from datatype.Address, offset int) error {
	if HoldsItems(t, from, offset, len(packed)) {
		return inClusters(t, packed, from, offset, false)
	}
	t.PackAt(packed, from, offset)
	return nil
}

// Unpack is Pack the other way. It writes no gap, as that may belong to another operation or to a kernel.
func Unpack(t *datatype.Type, packed []byte, to datatype.Address, offset int) error {
	if HoldsItems(t, to, offset, len(packed)) {
		return inClusters(t, packed, to, offset, true)
	}
	t.UnpackAt(packed, to, offset)
	return nil
}

// A cluster is some runs that lie so close that one copy of them all, with their gaps, is faster than a copy of each.
type cluster struct {
	runs      []run
	low, high datatype.Address
}

type run struct {
	at     datatype.Address
	packed []byte
}

const (
	mostClusterBytes = 1 << 20
	mostClusterRuns  = 16 << 10
	mostGapBytes     = 32 << 10
)

var hulls = sync.Pool{New: func() any { return new([mostClusterBytes]byte) }}

// add reports false if the run is too far away.
func (c *cluster) add(r run) bool {
	low, high := r.at, r.at.Add(len(r.packed))
	if len(c.runs) > 0 {
		low, high = min(low, c.low), max(high, c.high)
		if grown := int(high-low) - int(c.high-c.low); high-low > mostClusterBytes || grown > len(r.packed)+mostGapBytes || len(c.runs) == mostClusterRuns {
			return false
		}
	}
	if c.low, c.high = low, high; len(c.runs) == 0 || !c.runs[len(c.runs)-1].extend(r) {
		c.runs = append(c.runs, r)
	}
	return true
}

// extend takes in a run that follows this one in both forms.
func (r *run) extend(next run) bool {
	n := len(r.packed)
	if next.at != r.at.Add(n) || memory.Address(next.packed) != memory.Address(r.packed)+uintptr(n) {
		return false
	}
	r.packed = r.packed[:n+len(next.packed)]
	return true
}

func inClusters(t *datatype.Type, packed []byte, at datatype.Address, offset int, write bool) error {
	var c cluster
	move := (*cluster).read
	if write {
		move = (*cluster).write
	}
	for g := range t.Groups(offset, len(packed)) {
		var rows []byte
		rows, packed = packed[:g.Count*g.Length], packed[g.Count*g.Length:]
		if moved, err := moveRows(rows, at.Add(g.Offset), g, write); err != nil {
			return err
		} else if moved {
			continue
		}
		for i := range g.Count {
			for r := (run{at.Add(g.Offset + i*g.Stride), rows[i*g.Length:][:g.Length]}); !c.add(r); c.runs = c.runs[:0] {
				if err := move(&c); err != nil {
					return err
				}
			}
		}
	}
	return move(&c)
}

// moveRows moves a vector with one copy, unless the driver cannot, or it is faster to read the gaps too.
func moveRows(packed []byte, at datatype.Address, g datatype.Group, write bool) (moved bool, err error) {
	const mostReadGapBytes = 256
	if g.Count == 1 || g.Stride < g.Length || g.Stride > math.MaxInt32 || !write && g.Stride-g.Length <= mostReadGapBytes {
		return false, nil
	}
	hull := at.Bytes((g.Count-1)*g.Stride + g.Length)
	loan, _ := Lend(hull) // a run that is at fault fails by itself
	if loan == (Loan{}) {
		return false, nil
	}
	defer loan.End()
	if err := device.CopyRows(packed, device.Rows{Memory: hull, Length: g.Length, Stride: g.Stride}, write); err != nil {
		return true, fmt.Errorf("%w: %w", ErrCopy, err)
	}
	return true, nil
}

func (c *cluster) hull() []byte { return c.low.Bytes(int(c.high - c.low)) }

// lend gives the zero Loan unless the cluster has several runs, all in one allocation of a GPU.
func (c *cluster) lend() (loan Loan) {
	if len(c.runs) > 1 {
		loan, _ = Lend(c.hull()) // a run that is at fault fails by itself
	}
	return loan
}

func (c *cluster) read() error {
	loan := c.lend()
	if loan == (Loan{}) {
		return c.each(func(r run) error { return Copy(r.packed, r.at.Bytes(len(r.packed))) })
	}
	defer loan.End()
	copied := hulls.Get().(*[mostClusterBytes]byte)
	defer hulls.Put(copied)
	if err := copyLent(copied[:], c.hull()); err != nil {
		return err
	}
	for _, r := range c.runs {
		copy(r.packed, copied[r.at-c.low:])
	}
	return nil
}

func (c *cluster) write() error {
	loan, put := c.lend(), copyLent
	if loan == (Loan{}) {
		put = Copy
	}
	defer loan.End()
	return c.each(func(r run) error { return put(r.at.Bytes(len(r.packed)), r.packed) })
}

func (c *cluster) each(move func(run) error) error {
	for _, r := range c.runs {
		if err := move(r); err != nil {
			return err
		}
	}
	return nil
}

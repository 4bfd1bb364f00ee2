package gpumem

import (
	"fmt"
	"sync"

	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/cuda"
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
		return inClusters(t, packed, from, offset, (*cluster).read)
	}
	t.PackAt(packed, from, offset)
	return nil
}

// Unpack is Pack the other way. It writes no gap, as that may belong to another operation or to a kernel.
func Unpack(t *datatype.Type, packed []byte, to datatype.Address, offset int) error {
	if HoldsItems(t, to, offset, len(packed)) {
		return inClusters(t, packed, to, offset, (*cluster).write)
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
	c.runs, c.low, c.high = append(c.runs, r), low, high
	return true
}

func inClusters(t *datatype.Type, packed []byte, at datatype.Address, offset int, move func(*cluster) error) error {
	var c cluster
	for distance, length := range t.Runs(offset, len(packed)) {
		for r := (run{at.Add(distance), packed[:length]}); !c.add(r); c.runs = c.runs[:0] {
			if err := move(&c); err != nil {
				return err
			}
		}
		packed = packed[length:]
	}
	return move(&c)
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

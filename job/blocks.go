package job

import (
	"errors"
	"fmt"
)

// blocks divides a buffer among the ranks.
type blocks struct {
	buf  []byte
	each int   // bytes, if they are equal
	ends []int // otherwise
}

func (b blocks) start(rank int) int {
	if b.ends == nil {
		return rank * b.each
	}
	return b.ends[rank]
}

func (b blocks) of(rank int) []byte { return b.buf[b.start(rank):b.start(rank+1)] }

// equalBlocks checks that data has a block of count elements for each member.
func equalBlocks[T Number](r *run, name string, data []T, count int) blocks {
	if size := r.group.Size(); len(data) != count*size {
		r.require(fmt.Errorf("%s has %d elements, not %d for each of %d ranks", name, len(data), count, size))
	}
	return blocks{buf: bytesOf(data), each: count * sizeOf[T]()}
}

// roomForBlocks is equalBlocks for a buffer to receive in, which may be longer.
func roomForBlocks[T Number](r *run, recv []T, count int) blocks {
	return equalBlocks(r, "recv", recv[:min(len(recv), count*r.group.Size())], count)
}

// countedBlocks checks that data has a block of counts[i] elements for each member i. It may
// have more, which are left alone.
func countedBlocks[T Number](r *run, name string, data []T, counts []int) blocks {
	if len(counts) != r.group.Size() {
		r.require(fmt.Errorf("%s has %d counts for %d ranks", name, len(counts), r.group.Size()))
		return blocks{}
	}
	ends, total := make([]int, len(counts)+1), 0
	for rank, count := range counts {
		if count < 0 || count > len(data)-total {
			r.require(fmt.Errorf("%s has %d elements, and no room for rank %d's count of %d", name, len(data), rank, count))
			return blocks{}
		}
		total += count
		ends[rank+1] = total * sizeOf[T]()
	}
	return blocks{buf: bytesOf(data[:total]), ends: ends}
}

// requireOwn checks this rank's own block against the slice that it is copied from or to.
func (r *run) requireOwn(all blocks, own []byte) bool {
	if r.err == nil && len(all.of(r.group.rank)) != len(own) {
		r.require(fmt.Errorf("this rank's count says %d bytes, and its slice has %d", len(all.of(r.group.rank)), len(own)))
	}
	return r.err == nil
}

func apart(send, recv []byte) error {
	if overlap(send, recv) {
		return errors.New("send and recv overlap")
	}
	return nil
}

package segment

// Each pair of ranks has two cells, for data that is for one reader. In an exchange, each of the two fills
// one before its post, and then reads the other, which it keeps to fill next time. The cache lines
// that a rank has just read are in its own cache, so they are up to three times as fast to write as those that the other has read.

// A pair is this rank's view of the cells that it has with another.
type pair struct {
	cells    [2][]byte
	out      int // the one that is this rank's to fill
	reserved int // bytes of each that are known to have memory behind them
}

// pairAt gives the index of the first cell of two ranks.
func pairAt(a, b int) int { return max(a, b)*(max(a, b)-1) + 2*min(a, b) }

// Give gives room for what this rank has for another, of up to [CellBytes]. That rank can Take it after
// this one's next post. In such a round, both must call Give and then Take.
func (s *Segment) Give(to, bytes int) ([]byte, error) {
	p := &s.pairs[to]
	if bytes > p.reserved {
		end := min(len(p.cells[0]), (bytes+pageBytes-1)&^(pageBytes-1))
		for _, cell := range p.cells {
			if err := s.reserve(cell[p.reserved:end]); err != nil {
				return nil, err
			}
		}
		p.reserved = end
	}
	return p.cells[p.out][:bytes], nil
}

// Take gives what another rank has for this one, once its post has been made and has the tag that is
// expected. The data is valid until the next Give to that rank.
func (s *Segment) Take(from, bytes int) []byte {
	p := &s.pairs[from]
	p.out ^= 1
	return p.cells[p.out][:bytes:bytes]
}

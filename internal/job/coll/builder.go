package coll

// window is how many ranks an algorithm has transfers under way with, or connects to, at once.
const window = 16

// A builder collects the steps of an algorithm. It touches no data and no node.
type builder struct {
	*schedule
	layouts *[slots]layout
}

func (b *builder) add(s step) { b.steps = append(b.steps, s) }

func (b *builder) send(to int, src span) { b.add(step{action: doSend, peer: to, src: src}) }
func (b *builder) startRecv(from int, dst span) {
	b.add(step{action: doStartRecv, peer: from, dst: dst})
}
func (b *builder) recv(from int, dst span) { b.add(step{action: doRecv, peer: from, dst: dst}) }
func (b *builder) wait()                   { b.add(step{action: doWait}) }
func (b *builder) copy(dst, src span)      { b.add(step{action: doCopy, dst: dst, src: src}) }
func (b *builder) connect(distance int)    { b.add(step{action: doConnect, peer: b.around(distance)}) }

// reduce combines another rank's data into ours. lower says that theirs is of lower ranks.
func (b *builder) reduce(ours, theirs span, lower bool) {
	if ours.len > 0 {
		b.add(step{action: doReduce, dst: ours, src: theirs, lower: lower})
	}
}

func (b *builder) sendAndWait(to int, src span) {
	b.send(to, src)
	b.wait()
}

func (b *builder) exchange(to int, out span, from int, in span) {
	b.send(to, out)
	b.recv(from, in)
	b.wait()
}

// rotate copies src to dst, such that the start of src comes at offset by.
func (b *builder) rotate(dst, src span, by int) {
	b.copy(dst.from(by), src.cut(0, src.len-by))
	b.copy(dst.cut(0, by), src.from(src.len-by))
}

// data gives the buffer of a collective that works in place, or this rank's block of a result.
func (b *builder) data() span { return recvSlot.first(b.bytes) }

// scratch gives temporary memory. Each call gives the same memory again.
func (b *builder) scratch(bytes int) span {
	b.scratchBytes = max(b.scratchBytes, bytes)
	return scratchSlot.first(bytes)
}

// repeat adds a loop. Every round of body must add the same steps, with peers and starts that move
// by a fixed stride from round to round, and no loop of its own. Only the first two rounds are built,
// and the strides are the differences between them.
func (b *builder) repeat(rounds int, body func(round int)) {
	start := len(b.steps)
	for round := range min(rounds, 2) {
		body(round)
	}
	if rounds <= 2 {
		return
	}
	end := (start + len(b.steps)) / 2
	for i, second := range b.steps[end:] {
		first := &b.steps[start+i]
		first.peerStride = second.peer - first.peer
		first.dst.stride = second.dst.start - first.dst.start
		first.src.stride = second.src.start - first.src.start
	}
	b.steps = append(b.steps[:end], step{action: doRepeat, loopStart: start, rounds: rounds})
}

// chunks cuts the range up to total into lengths of each. The full ones become a loop, as in repeat,
// and a shorter last one follows it.
func (b *builder) chunks(total, each int, body func(from, to int)) {
	b.repeat(total/each, func(round int) { body(round*each, (round+1)*each) })
	if rest := total % each; rest > 0 {
		body(total-rest, total)
	}
}

// eachOther starts transfers with every other rank, a window at a time, and leaves those of the last
// window under way. Each of starts is called for all the distances in a window before the next is.
func (b *builder) eachOther(starts ...func(distance int)) {
	b.chunks(b.size-1, window, func(from, to int) {
		if b.size-1 > window {
			b.wait()
		}
		b.connect(from + 1)
		for _, start := range starts {
			for distance := from + 1; distance <= to; distance++ {
				start(distance)
			}
		}
	})
}

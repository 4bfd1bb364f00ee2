//go:build cgo && linux

package mpi

import "cmp"

func (c *comm) checkSource(source, tag int32) {
	if source != anySource && source != procNull {
		c.checkRank(errRank, source)
	}
	if tag != anyTag {
		checkTag(tag)
	}
}

func (c *comm) receiving(buf pointer, count int, dtype handle, source, tag int32) transfer {
	data := bufferOf(buf, count, dtype)
	c.checkSource(source, tag)
	return transfer{receiving, data, source, tag}
}

// Recv needs no request for a named source, which is how it reaches Sennit's direct receive.
func Recv(buf pointer, count int, dtype handle, source, tag int32, on handle, s *status) {
	c := commOf(on)
	t := c.receiving(buf, count, dtype, source, tag)
	if source < 0 || t.data.inPieces() {
		var got status
		s = cmp.Or(s, &got)
		c.newRequest(t).start().finish(s)
		c.offerAfter(source, dtype, s)
		return
	}
	m := c.match(source, tag)
	v := t.data.view()
	got, err := c.space.Recv(forever, m, v.bytes)
	if err != nil {
		got.Len = 0
	}
	unstored := v.store(got.Len)
	v.release()
	s.set(c.outcomeOf(source, got))
	if err != nil {
		panic(c.blame(source, err))
	} else if must(unstored); got.Len != t.data.bytes {
		raise(t.data.mismatch(got.Len))
	}
	c.offer(source, dtype, got.Len)
}

// mismatch gives a failure if a message for a buffer with gaps ends within a basic element. In any other buffer, that
// is left for MPI_Get_count to show, as other libraries do.
func (b buffer) mismatch(bytes int) *failure {
	if b.layout == nil || b.layout.Contiguous(b.count) {
		return nil
	} else if _, whole := b.layout.Elements(bytes); whole {
		return nil
	}
	return newFailure(errType, "a message of %d bytes ends within an element of the receive's datatype", bytes)
}

// offerAfter is offer for a receive that has ended with s. For one from any source, C needs the sender's route too.
func (c *comm) offerAfter(source int32, dtype handle, s *status) {
	if c.offer(source, dtype, s.bytes()); source == anySource {
		c.offer(s.source, dtype, s.bytes())
	}
}

func Irecv(buf pointer, count int, dtype handle, source, tag int32, on handle, result *handle) {
	c := commOf(on)
	c.post(c.receiving(buf, count, dtype, source, tag), dtype, need(result))
}

func RecvInit(buf pointer, count int, dtype handle, source, tag int32, on handle, result *handle) {
	c := commOf(on)
	r := c.newRequest(c.receiving(buf, count, dtype, source, tag))
	r.store(r.persist(result), dtype)
}

// startBoth starts neither transfer if it cannot have the other's buffer.
func (c *comm) startBoth(out, in transfer) (send, recv *request) {
	if in.rank != procNull && in.data.onGPU() {
		in.data.view().release()
	}
	return c.newRequest(out).start(), c.newRequest(in).start()
}

// sendRecv finishes both transfers. If the send fails it abandons the receive, which might never end.
func (c *comm) sendRecv(out, in transfer, s *status) {
	send, recv := c.startBoth(out, in)
	send.wait(false)
	if send.failure != nil {
		_, _ = recv.operation.Abandon() // the send's failure is the one to report
		recv.view.release()
		recv.free()
	} else {
		defer recv.finish(s)
	}
	send.finish(nil)
}

func Sendrecv(sendBuf pointer, sendCount int, sendType handle, to, sendTag int32,
	recvBuf pointer, recvCount int, recvType handle, source, recvTag int32, on handle, s *status) {
	c := commOf(on)
	out, got := c.sending(standard, sendBuf, sendCount, sendType, to, sendTag), status{}
	s = cmp.Or(s, &got)
	c.sendRecv(out, c.receiving(recvBuf, recvCount, recvType, source, recvTag), s)
	if c.offerAfter(source, recvType, s); to != source {
		c.offer(to, sendType, out.data.bytes)
	}
}

// replacing gives the two halves of an exchange in one buffer. What is sent is a copy, which the caller must release.
func (c *comm) replacing(buf pointer, count int, dtype handle, to, sendTag, source, recvTag int32) (out, in transfer, saved view) {
	out, in = c.sending(standard, buf, count, dtype, to, sendTag), c.receiving(buf, count, dtype, source, recvTag)
	saved = stage(out.data).load()
	out.data = itemsAt(pointerTo(saved.bytes), len(saved.bytes), typeByte)
	return out, in, saved
}

func SendrecvReplace(buf pointer, count int, dtype handle, to, sendTag, source, recvTag int32, on handle, s *status) {
	c := commOf(on)
	out, in, saved := c.replacing(buf, count, dtype, to, sendTag, source, recvTag)
	defer saved.release()
	c.sendRecv(out, in, s)
}

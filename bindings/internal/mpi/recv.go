//go:build cgo && linux

package mpi

import "C"

func (c *comm) checkSource(source, tag int32) {
	if source != anySource && source != procNull {
		c.checkRank(errRank, source)
	}
	if tag != anyTag {
		checkTag(tag)
	}
}

func (c *comm) receiving(buf pointer, count int32, dtype handle, source, tag int32) transfer {
	data := bufferOf(buf, count, dtype)
	c.checkSource(source, tag)
	return transfer{receiving, data, source, tag}
}

// sennit_MPI_Recv needs no request for a named source, which is how it reaches Sennit's direct receive.
//
//export sennit_MPI_Recv
func sennit_MPI_Recv(buf pointer, count int32, dtype handle, source, tag int32, on handle, s *status) {
	defer guard(on)
	c := commOf(on)
	t := c.receiving(buf, count, dtype, source, tag)
	if source < 0 {
		c.newRequest(t).start().finish(s)
		return
	}
	v := t.data.view()
	got, err := c.space.Recv(forever, c.match(source, tag), v.bytes)
	if err != nil {
		got.Len = 0
	}
	v.store(got.Len)
	v.release()
	s.set(c.outcomeOf(source, got))
	if err != nil {
		panic(c.blame(source, err))
	}
}

//export sennit_MPI_Irecv
func sennit_MPI_Irecv(buf pointer, count int32, dtype handle, source, tag int32, on handle, result *handle) {
	defer guard(on)
	c := commOf(on)
	c.newRequest(c.receiving(buf, count, dtype, source, tag)).post(result)
}

//export sennit_MPI_Recv_init
func sennit_MPI_Recv_init(buf pointer, count int32, dtype handle, source, tag int32, on handle, result *handle) {
	defer guard(on)
	c := commOf(on)
	c.newRequest(c.receiving(buf, count, dtype, source, tag)).persist(result)
}

// sendRecv finishes both transfers. If the send fails it abandons the receive, which might never end.
func (c *comm) sendRecv(out, in transfer, s *status) {
	send, recv := c.newRequest(out).start(), c.newRequest(in).start()
	send.wait(false)
	if send.failure != nil {
		_, _ = recv.operation.Abandon() // the send's failure is the one to report
		recv.free()
	} else {
		defer recv.finish(s)
	}
	send.finish(nil)
}

//export sennit_MPI_Sendrecv
func sennit_MPI_Sendrecv(sendBuf pointer, sendCount int32, sendType handle, to, sendTag int32,
	recvBuf pointer, recvCount int32, recvType handle, source, recvTag int32, on handle, s *status) {
	defer guard(on)
	c := commOf(on)
	c.sendRecv(c.sending(standard, sendBuf, sendCount, sendType, to, sendTag), c.receiving(recvBuf, recvCount, recvType, source, recvTag), s)
}

//export sennit_MPI_Sendrecv_replace
func sennit_MPI_Sendrecv_replace(buf pointer, count int32, dtype handle, to, sendTag, source, recvTag int32, on handle, s *status) {
	defer guard(on)
	c := commOf(on)
	out, in := c.sending(standard, buf, count, dtype, to, sendTag), c.receiving(buf, count, dtype, source, recvTag)
	saved := stage(out.data).load()
	defer saved.release()
	out.data = itemsAt(pointerTo(saved.bytes), len(saved.bytes), typeByte)
	c.sendRecv(out, in, s)
}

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

func (c *comm) receiving(buf pointer, count int32, of handle, source, tag int32) transfer {
	data := bufferOf(buf, count, of)
	c.checkSource(source, tag)
	return transfer{receiving, data, source, tag}
}

// sennit_MPI_Recv needs no request for a named source, which is how it reaches Sennit's direct receive.
//
//export sennit_MPI_Recv
func sennit_MPI_Recv(buf pointer, count int32, of handle, source, tag int32, on handle, s *status) (ticket int32) {
	defer guard(&ticket, on)
	c := commOf(on)
	t := c.receiving(buf, count, of, source, tag)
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
	if s.set(c.outcomeOf(source, got)); err != nil {
		panic(c.blame(source, err))
	}
	return
}

//export sennit_MPI_Irecv
func sennit_MPI_Irecv(buf pointer, count int32, of handle, source, tag int32, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	c := commOf(on)
	c.newRequest(c.receiving(buf, count, of, source, tag)).launch(result)
	return
}

//export sennit_MPI_Recv_init
func sennit_MPI_Recv_init(buf pointer, count int32, of handle, source, tag int32, on handle, result *handle) (ticket int32) {
	defer guard(&ticket, on)
	c := commOf(on)
	c.newRequest(c.receiving(buf, count, of, source, tag)).keep(result)
	return
}

// exchange finishes both transfers, unless the send fails, when the receive might never end.
func (c *comm) exchange(out, in transfer, s *status) {
	send, recv := c.newRequest(out).start(), c.newRequest(in).start()
	if send.wait(false); send.failure != nil {
		_, _ = recv.operation.Abandon() // the send's failure is the one to report
		recv.free()
	} else {
		defer recv.finish(s)
	}
	send.finish(nil)
}

//export sennit_MPI_Sendrecv
func sennit_MPI_Sendrecv(out pointer, outCount int32, outType handle, to, outTag int32,
	in pointer, inCount int32, inType handle, source, inTag int32, on handle, s *status) (ticket int32) {
	defer guard(&ticket, on)
	c := commOf(on)
	c.exchange(c.sending(standard, out, outCount, outType, to, outTag), c.receiving(in, inCount, inType, source, inTag), s)
	return
}

//export sennit_MPI_Sendrecv_replace
func sennit_MPI_Sendrecv_replace(buf pointer, count int32, of handle, to, outTag, source, inTag int32, on handle, s *status) (ticket int32) {
	defer guard(&ticket, on)
	c := commOf(on)
	out, in := c.sending(standard, buf, count, of, to, outTag), c.receiving(buf, count, of, source, inTag)
	saved := stage(out.data).load()
	defer saved.release()
	out.data = itemsAt(pointerTo(saved.bytes), len(saved.bytes), typeByte)
	c.exchange(out, in, s)
	return
}

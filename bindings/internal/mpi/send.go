//go:build cgo && linux

package mpi

import "C"

import "github.com/sennit-go/sennit"

func (c *comm) sending(m mode, buf pointer, count int32, dtype handle, to, tag int32) transfer {
	data := bufferOf(buf, count, dtype)
	if to != procNull {
		c.checkRank(errRank, to)
	}
	checkTag(tag)
	return transfer{m, data, to, tag}
}

// sendRequest gives a request that has yet to be started.
func sendRequest(m mode, buf pointer, count int32, dtype handle, to, tag int32, on handle) *request {
	c := commOf(on)
	return c.newRequest(c.sending(m, buf, count, dtype, to, tag))
}

// post starts the request and gives it a handle. For a blocking call, it finishes the request instead.
func (r *request) post(result *handle) {
	if result == blockingCall {
		r.start().finish(nil)
	} else {
		*need(result) = requests.add(r.start())
	}
}

// persist gives the request a handle, without starting it.
func (r *request) persist(result *handle) {
	r.persistent = true
	*need(result) = requests.add(r)
}

// sennit_MPI_Send needs no request.
//
//export sennit_MPI_Send
func sennit_MPI_Send(buf pointer, count int32, dtype handle, to, tag int32, on handle) {
	defer guard(on)
	c := commOf(on)
	t := c.sending(standard, buf, count, dtype, to, tag)
	if to == procNull {
		return
	}
	v := t.data.view().load()
	err := c.space.Send(forever, c.peer(to), sennit.Tag(tag), v.bytes)
	v.release()
	if err != nil && !t.needsNoReceive(err) {
		panic(c.blame(to, err))
	}
}

//export sennit_MPI_Isend
func sennit_MPI_Isend(buf pointer, count int32, dtype handle, to, tag int32, on handle, result *handle) {
	defer guard(on)
	sendRequest(standard, buf, count, dtype, to, tag, on).post(result)
}

//export sennit_MPI_Issend
func sennit_MPI_Issend(buf pointer, count int32, dtype handle, to, tag int32, on handle, result *handle) {
	defer guard(on)
	sendRequest(synchronous, buf, count, dtype, to, tag, on).post(result)
}

//export sennit_MPI_Ibsend
func sennit_MPI_Ibsend(buf pointer, count int32, dtype handle, to, tag int32, on handle, result *handle) {
	defer guard(on)
	sendRequest(buffered, buf, count, dtype, to, tag, on).post(result)
}

//export sennit_MPI_Send_init
func sennit_MPI_Send_init(buf pointer, count int32, dtype handle, to, tag int32, on handle, result *handle) {
	defer guard(on)
	sendRequest(standard, buf, count, dtype, to, tag, on).persist(result)
}

//export sennit_MPI_Ssend_init
func sennit_MPI_Ssend_init(buf pointer, count int32, dtype handle, to, tag int32, on handle, result *handle) {
	defer guard(on)
	sendRequest(synchronous, buf, count, dtype, to, tag, on).persist(result)
}

//export sennit_MPI_Bsend_init
func sennit_MPI_Bsend_init(buf pointer, count int32, dtype handle, to, tag int32, on handle, result *handle) {
	defer guard(on)
	sendRequest(buffered, buf, count, dtype, to, tag, on).persist(result)
}

//go:build cgo && linux

package mpi

import "github.com/sennit-go/sennit"

func (c *comm) sending(m mode, buf pointer, count int, dtype handle, to, tag int32) transfer {
	data := bufferOf(buf, count, dtype)
	if to != procNull {
		c.checkRank(errRank, to)
	}
	checkTag(tag)
	return transfer{m, data, to, tag}
}

// sendRequest gives a request that has yet to be started.
func sendRequest(m mode, buf pointer, count int, dtype handle, to, tag int32, on handle) *request {
	c := commOf(on)
	return c.newRequest(c.sending(m, buf, count, dtype, to, tag))
}

// post starts the request and gives it a handle.
func (r *request) post(result *handle) { *need(result) = requests.add(r.start()) }

// post is for a transfer that C may be able to wait for.
func (c *comm) post(t transfer, dtype handle, result *handle) {
	if h := c.startForC(t, dtype); h != 0 {
		*result = h
	} else {
		c.newRequest(t).post(result)
	}
}

// persist gives the request a handle, without starting it.
func (r *request) persist(result *handle) handle {
	r.persistent = true
	*need(result) = requests.add(r)
	return *result
}

// Send needs no request.
func Send(buf pointer, count int, dtype handle, to, tag int32, on handle) {
	c := commOf(on)
	t := c.sending(standard, buf, count, dtype, to, tag)
	if to == procNull {
		c.checkRevoked()
		c.offer(to, dtype, 0)
		return
	} else if t.data.inPieces() {
		c.newRequest(t).start().finish(nil)
		return
	}
	peer := c.peer(to)
	v := t.data.view().load()
	err := c.space.Send(forever, peer, sennit.Tag(tag), v.bytes)
	v.release()
	if err != nil && !t.needsNoReceive(err) {
		panic(c.blame(to, err))
	}
	c.offer(to, dtype, t.data.bytes)
}

func Ssend(buf pointer, count int, dtype handle, to, tag int32, on handle) {
	sendRequest(synchronous, buf, count, dtype, to, tag, on).start().finish(nil)
}

func Bsend(buf pointer, count int, dtype handle, to, tag int32, on handle) {
	sendRequest(buffered, buf, count, dtype, to, tag, on).start().finish(nil)
}

func Isend(buf pointer, count int, dtype handle, to, tag int32, on handle, result *handle) {
	c := commOf(on)
	c.post(c.sending(standard, buf, count, dtype, to, tag), dtype, need(result))
}

func Issend(buf pointer, count int, dtype handle, to, tag int32, on handle, result *handle) {
	sendRequest(synchronous, buf, count, dtype, to, tag, on).post(result)
}

func Ibsend(buf pointer, count int, dtype handle, to, tag int32, on handle, result *handle) {
	sendRequest(buffered, buf, count, dtype, to, tag, on).post(result)
}

func SendInit(buf pointer, count int, dtype handle, to, tag int32, on handle, result *handle) {
	r := sendRequest(standard, buf, count, dtype, to, tag, on)
	r.store(r.persist(result), dtype)
}

func SsendInit(buf pointer, count int, dtype handle, to, tag int32, on handle, result *handle) {
	sendRequest(synchronous, buf, count, dtype, to, tag, on).persist(result)
}

func BsendInit(buf pointer, count int, dtype handle, to, tag int32, on handle, result *handle) {
	sendRequest(buffered, buf, count, dtype, to, tag, on).persist(result)
}

//go:build cgo && linux

package mpi

import "C"

//export sennit_MPI_Wait
func sennit_MPI_Wait(h *handle, s *status) {
	defer guard(commNull)
	if r := activeRequest(*need(h)); r == nil {
		s.setEmpty()
	} else {
		r.wait(true)
		raise(r.collect(h, s))
	}
}

// testOne sets the flag, and gives the request if it has completed. For one that is null or inactive,
// it sets the status too.
func testOne(h handle, flag *int32, s *status) *request {
	r := activeRequest(h)
	*need(flag) = polled(r == nil || r.test())
	if r == nil {
		s.setEmpty()
	} else if *flag == 0 {
		return nil
	}
	return r
}

//export sennit_MPI_Test
func sennit_MPI_Test(h *handle, flag *int32, s *status) {
	defer guard(commNull)
	if r := testOne(*need(h), flag, s); r != nil {
		raise(r.collect(h, s))
	}
}

//export sennit_MPI_Request_get_status
func sennit_MPI_Request_get_status(h handle, flag *int32, s *status) {
	defer guard(commNull)
	if r := testOne(h, flag, s); r != nil {
		s.set(r.outcome)
		raise(r.failure)
	}
}

//export sennit_MPI_Waitall
func sennit_MPI_Waitall(count int32, handles *handle, statuses *status) {
	defer guard(commNull)
	b := newBatch(count, handles)
	defer b.free()
	b.collectAll(statuses)
}

//export sennit_MPI_Testall
func sennit_MPI_Testall(count int32, handles *handle, flag *int32, statuses *status) {
	defer guard(commNull)
	b := newBatch(count, handles)
	defer b.free()
	for _, r := range b.active {
		if r != nil && !r.test() {
			*need(flag) = polled(false)
			return
		}
	}
	*need(flag) = 1
	b.collectAll(statuses)
}

//export sennit_MPI_Waitany
func sennit_MPI_Waitany(count int32, handles *handle, which *int32, s *status) {
	defer guard(commNull)
	b := newBatch(count, handles)
	defer b.free()
	*need(which) = undefined
	if !b.anyActive {
		s.setEmpty()
		return
	}
	*which = int32(b.waitAny())
	raise(b.active[*which].collect(&b.handles[*which], s))
}

//export sennit_MPI_Testany
func sennit_MPI_Testany(count int32, handles *handle, which, flag *int32, s *status) {
	defer guard(commNull)
	b := newBatch(count, handles)
	defer b.free()
	*need(which), *need(flag) = undefined, 1
	if !b.anyActive {
		s.setEmpty()
		return
	}
	for i, r := range b.active {
		if r != nil && r.test() {
			*which = int32(i)
			raise(r.collect(&b.handles[i], s))
			return
		}
	}
	*flag = polled(false)
}

//export sennit_MPI_Waitsome
func sennit_MPI_Waitsome(count int32, handles *handle, done, which *int32, statuses *status) {
	defer guard(commNull)
	b := newBatch(count, handles)
	defer b.free()
	if b.anyActive {
		b.waitAny()
	}
	b.collectSome(done, which, statuses)
}

//export sennit_MPI_Testsome
func sennit_MPI_Testsome(count int32, handles *handle, done, which *int32, statuses *status) {
	defer guard(commNull)
	b := newBatch(count, handles)
	defer b.free()
	b.collectSome(done, which, statuses)
}

//export sennit_MPI_Start
func sennit_MPI_Start(h *handle) { sennit_MPI_Startall(1, h) }

//export sennit_MPI_Startall
func sennit_MPI_Startall(count int32, handles *handle) {
	on := commNull
	defer func() { // guard would take on as it is now
		if value := recover(); value != nil {
			reportPanic(value, on)
		}
	}()
	for _, h := range array(handles, count) {
		r := requests.get(h)
		on = r.comm.handle
		if !r.persistent || r.state != inactive {
			fail(errRequest, "only a persistent request that is inactive can be started")
		}
		r.start()
	}
}

// messageRequest is for the calls that a collective's request does not allow.
func messageRequest(h *handle) *request {
	r := requests.get(*need(h))
	if r.task != nil {
		fail(errRequest, "a collective's request can be neither cancelled nor freed")
	}
	return r
}

//export sennit_MPI_Cancel
func sennit_MPI_Cancel(h *handle) {
	defer guard(commNull)
	if r := messageRequest(h); r.state != inactive {
		operation, w := r.operation, r.comm.world // a waiting thread may free r once it is marked
		r.cancelled.Store(true)
		operation.Cancel()
		w.announceCancel()
	}
}

//export sennit_MPI_Test_cancelled
func sennit_MPI_Test_cancelled(s *status, flag *int32) {
	defer guard(commNull)
	*need(flag) = flagOf(need(s).cancelled())
}

//export sennit_MPI_Request_free
func sennit_MPI_Request_free(h *handle) {
	defer guard(commNull)
	r := messageRequest(h)
	requests.remove(*h)
	*h = requestNull
	r.test()
	if r.state == active {
		r.detach()
	} else {
		r.free()
	}
}

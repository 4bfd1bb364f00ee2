//go:build cgo && linux

package mpi

func Wait(h *handle, s *status) {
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

func Test(h *handle, flag *int32, s *status) {
	if r := testOne(*need(h), flag, s); r != nil {
		raise(r.collect(h, s))
	}
}

func RequestGetStatus(h handle, flag *int32, s *status) {
	if r := testOne(h, flag, s); r != nil {
		raise(r.report(s))
	}
}

func Waitall(count int32, handles *handle, statuses *status) {
	b := newBatch(count, handles)
	defer b.free()
	statusWriter{statuses: statuses}.writeAll(b)
}

func (h statusWriter) testAll(count int32, handles *handle, flag *int32) {
	b := newBatch(count, handles)
	defer b.free()
	if *need(flag) = polled(b.testAll()); *flag != 0 {
		h.writeAll(b)
	}
}

func Testall(count int32, handles *handle, flag *int32, statuses *status) {
	statusWriter{statuses: statuses}.testAll(count, handles, flag)
}

func RequestGetStatusAll(count int32, handles *handle, flag *int32, statuses *status) {
	statusWriter{statuses: statuses, keeps: true}.testAll(count, handles, flag)
}

func Waitany(count int32, handles *handle, which *int32, s *status) {
	*need(which) = undefined
	all := array(handles, count)
	i, r := completedEarly(all)
	if r == nil {
		b := uncheckedBatch(all)
		defer b.free()
		if i = b.waitAny(); i < 0 {
			s.setEmpty()
			return
		}
		r = b.active[i]
	}
	*which = int32(i)
	raise(r.collect(&all[i], s))
}

// testAny sets the index and the flag, and gives the first request that has completed. If none is active, it sets the status too.
func testAny(handles []handle, which, flag *int32, s *status) *request {
	*need(which), *need(flag) = undefined, 1
	anyActive := false
	for i, h := range handles {
		if h == requestNull {
			continue
		} else if r := activeRequest(h); r != nil && r.test() {
			*which = int32(i)
			return r
		} else if r != nil {
			anyActive = true
		}
	}
	if *flag = polled(!anyActive); !anyActive {
		s.setEmpty()
	}
	return nil
}

func Testany(count int32, handles *handle, which, flag *int32, s *status) {
	all := array(handles, count)
	if r := testAny(all, which, flag, s); r != nil {
		raise(r.collect(&all[*which], s))
	}
}

func RequestGetStatusAny(count int32, handles *handle, which, flag *int32, s *status) {
	if r := testAny(array(handles, count), which, flag, s); r != nil {
		raise(r.report(s))
	}
}

func Waitsome(count int32, handles *handle, done, which *int32, statuses *status) {
	b := newBatch(count, handles)
	defer b.free()
	b.waitAny()
	statusWriter{statuses: statuses}.writeSome(b, done, which)
}

func Testsome(count int32, handles *handle, done, which *int32, statuses *status) {
	b := newBatch(count, handles)
	defer b.free()
	statusWriter{statuses: statuses}.writeSome(b, done, which)
}

func RequestGetStatusSome(count int32, handles *handle, done, which *int32, statuses *status) {
	b := newBatch(count, handles)
	defer b.free()
	statusWriter{statuses: statuses, keeps: true}.writeSome(b, done, which)
}

func Start(h *handle) { Startall(1, h) }

func Startall(count int32, handles *handle) {
	for _, h := range array(handles, count) {
		r := requestOf(h)
		if !r.persistent || r.state != inactive {
			f := newFailure(errRequest, "only a persistent request that is inactive can be started")
			if storedAt(h) != nil { // r is the request of its call
				r = requests.get(h)
			}
			if !r.copied {
				f.on = &r.comm.object
			}
			raise(f)
		}
		raise(attempt(&r.comm.object, func() { r.startPersistent(h) }))
	}
}

func Cancel(h *handle) {
	if r := requestOf(*need(h)); r.state != inactive && r.activity != nil {
		r.activity.cancel()
	} else if r.state != inactive {
		r.cancel()
	}
}

func (r *request) cancel() {
	operation, w := r.operation, r.comm.world // a waiting thread may free r once it is marked
	r.cancelled.Store(true)
	operation.Cancel()
	w.announceCancel()
}

func TestCancelled(s *status, flag *int32) {
	*need(flag) = flagOf(need(s).cancelled())
}

func RequestFree(h *handle) {
	unstore(*need(h))
	r := requestOf(*h)
	r.test()
	var f *failure
	if r.activity != nil && r.state == active {
		r.activity.detach()
	} else if r.activity != nil {
		f = r.activity.free()
	}
	freeHandle(h)
	if r.pending || r.state == active && r.activity == nil {
		r.detach()
	} else {
		r.free()
	}
	raise(f)
}

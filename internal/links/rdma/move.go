package rdma

// A rail's moves register memory, which takes a system call and touches every page, deregister the receiver's, and
// copy to and from staging memory. The device does the rest.

func find(list *[window]transfer, state transferState) *transfer {
	for i := range list {
		if list[i].state == state {
			return &list[i]
		}
	}
	return nil
}

// nextIn gives an incoming transfer that needs a move, or nil.
func (r *rail) nextIn() *transfer {
	if r.active == 0 {
		return nil
	} else if t := find(&r.in, read); t != nil || r.conn.starved[inward] {
		return t
	}
	return find(&r.in, waiting)
}

// nextOut gives a place for the session's next range, if it has one.
func (r *rail) nextOut() *transfer {
	if c := r.conn; c.tcpTicks > 0 || c.starved[outward] || c.session.Transfers().NextBytes == 0 {
		return nil
	}
	return find(&r.out, idle)
}

func (r *rail) wantsMove() bool { return r.works() && (r.nextIn() != nil || r.nextOut() != nil) }

// Claim implements [link.Mover], as do Move and Complete.
func (r *rail) Claim() bool {
	for r.moving == nil && r.works() {
		if t := r.nextIn(); t != nil {
			r.claimIn(t)
		} else if t = r.nextOut(); t != nil {
			r.claimOut(t)
		} else {
			break
		}
	}
	return r.moving != nil
}

func (r *rail) claimOut(t *transfer) {
	c := r.conn
	if !c.fits(outward, min(rangeBytes, c.session.Transfers().NextBytes)) {
		if !c.starve(outward, nil) {
			c.useTCP()
			r.heat()
		}
		return
	}
	t.Range, t.buffer, _ = c.session.Take(rangeBytes)
	c.charge(outward, t)
	t.state, r.moving = exposing, t
	r.active++
}

func (r *rail) claimIn(t *transfer) {
	c := r.conn
	if t.state == read {
		r.moving = t
		return
	}
	switch buffer := c.session.Sink(t.Range); {
	case buffer == nil:
		t.state = finished
		r.heat()
	case c.fits(inward, t.Len):
		c.charge(inward, t)
		t.buffer, t.state, r.moving = buffer, locking, t
	case !c.starve(inward, nil):
		t.state = refused
		r.heat()
	}
}

func (r *rail) Move() int {
	t := r.moving
	switch t.state {
	case exposing:
		t.register(r.pair, outward)
	case locking:
		t.register(r.pair, inward)
	default:
		if t.deregister(); t.staging != nil && t.buffer != nil {
			t.buffer.CopyFrom(t.staging[:t.Len], t.Offset)
		}
	}
	return t.Len
}

func (r *rail) Complete() {
	c, t := r.conn, r.moving
	r.moving = nil
	switch {
	case t == nil: // it has been released, or the rail has failed
	case t.state == read:
		wanted := t.buffer != nil
		r.free(inward, t)
		if t.state = finished; wanted {
			c.session.Arrived(t.Range)
		}
	case t.err != nil:
		r.cannotRegister(t)
	case t.state == exposing:
		t.state, t.key = exposed, t.region.Key()
	default:
		t.state = locked
	}
	r.flush()
	c.session.Flush()
}

func (r *rail) cannotRegister(t *transfer) {
	c, err := r.conn, t.err
	if t.state == locking {
		r.free(inward, t)
		if t.state = refused; c.starve(inward, err) {
			t.state = waiting
		}
		return
	}
	r.free(outward, t)
	r.setIdle(t)
	if c.session.Requeue(t.Range); !c.starve(outward, err) {
		c.useTCP()
	}
}

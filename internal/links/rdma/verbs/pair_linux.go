//go:build cgo

package verbs

// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

const (
	// A packet is sent again after 4.096 µs × 2^ackTimeout, so a dead path is given up after about 2 s.
	ackTimeout = 16
	retries    = 7
	// A peer that has no receive posted is slow, not dead. It is tried every 0.64 ms, for ever.
	notReadyTimer   = 12
	notReadyForever = 7
	hopLimit        = 64
	packetMask      = 1<<24 - 1
)

// A pair implements [nic.Pair].
type pair struct {
	d               *device
	local           nic.Address
	messages, reads *C.struct_ibv_qp
	readDomain      *C.struct_ibv_pd
	ends            nic.Ends
	inlineBytes     int
	regions         atomic.Uint64
}

func (d *device) NewPair(local nic.Address) (nic.Pair, error) {
	p := &pair{d: d, local: local}
	if err := p.make(); err != nil {
		p.Close()
		return nil, err
	}
	p.ends = nic.Ends{Messages: uint32(p.messages.qp_num), Reads: uint32(p.reads.qp_num), FirstPacket: rand.Uint32() & packetMask}
	return p, nil
}

func (p *pair) make() (err error) {
	d := p.d
	shape := func(requests int) C.struct_ibv_qp_init_attr {
		return C.struct_ibv_qp_init_attr{
			send_cq: d.c.cq, recv_cq: d.c.cq, qp_type: C.IBV_QPT_RC,
			cap: C.struct_ibv_qp_cap{max_send_wr: C.uint32_t(requests), max_send_sge: 1},
		}
	}
	// A device does not say how much it can send inline, except by refusing more.
	for _, p.inlineBytes = range []int{220, 96, nic.LeastInlineBytes} {
		attr := shape(d.size.Sends)
		attr.srq, attr.cap.max_inline_data = d.c.srq, C.uint32_t(p.inlineBytes)
		if p.messages, err = C.sennit_verbs_new_qp(d.c.pd, &attr); p.messages != nil {
			break
		}
	}
	if p.messages == nil {
		return failed("making a queue pair", err)
	}
	if p.readDomain, err = C.sennit_verbs_new_pd(d.c); p.readDomain == nil {
		return failed("making a protection domain", err)
	}
	attr := shape(d.size.Reads)
	attr.cap.max_recv_wr, attr.cap.max_recv_sge = 1, 1 // none is posted, but not every device takes zero
	if p.reads, err = C.sennit_verbs_new_qp(p.readDomain, &attr); p.reads == nil {
		return failed("making a queue pair", err)
	}
	return errors.Join(p.initialise(p.messages, 0), p.initialise(p.reads, C.IBV_ACCESS_REMOTE_READ))
}

func (p *pair) initialise(qp *C.struct_ibv_qp, access C.unsigned) error {
	attr := C.struct_ibv_qp_attr{qp_state: C.IBV_QPS_INIT, port_num: C.uint8_t(p.local.Port), qp_access_flags: access}
	return check("preparing a queue pair", C.sennit_verbs_modify_qp(qp, &attr, C.IBV_QP_STATE|C.IBV_QP_PKEY_INDEX|C.IBV_QP_PORT|C.IBV_QP_ACCESS_FLAGS))
}

func (p *pair) Ends() nic.Ends   { return p.ends }
func (p *pair) InlineBytes() int { return p.inlineBytes }

func (*pair) ForkSafe() bool { return copiesPinnedPages() }

// copiesPinnedPages reports whether the kernel gives a forked child its own copy of them, which it does for every kind from 5.12.
var copiesPinnedPages = sync.OnceValue(func() bool {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name) // a release that is not known counts as old
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return major > 5 || major == 5 && minor >= 12
})

func (p *pair) Connect(remote nic.Address, ends nic.Ends) error {
	if remote.MTU < C.IBV_MTU_256 || remote.MTU > C.IBV_MTU_4096 {
		return fmt.Errorf("the peer's port has the MTU code %d", remote.MTU)
	}
	reads := C.uint8_t(p.d.size.Reads) // at both ends, as the reader must not have more under way than the other serves
	if most := min(p.d.c.attr.max_qp_rd_atom, p.d.c.attr.max_qp_init_rd_atom); most < C.int(reads) {
		return fmt.Errorf("the device allows %d reads at once, and %d are needed", most, reads)
	}
	attr := C.struct_ibv_qp_attr{
		path_mtu: C.int(min(p.local.MTU, remote.MTU)),
		rq_psn:   C.uint32_t(ends.FirstPacket & packetMask), sq_psn: C.uint32_t(p.ends.FirstPacket),
		max_rd_atomic: reads, max_dest_rd_atomic: reads,
		min_rnr_timer: notReadyTimer, rnr_retry: notReadyForever, timeout: ackTimeout, retry_cnt: retries,
		ah_attr: C.struct_ibv_ah_attr{dlid: C.uint16_t(remote.LID), port_num: C.uint8_t(p.local.Port)},
	}
	if p.local.Global || remote.Global {
		attr.ah_attr.is_global = 1
		attr.ah_attr.grh = C.struct_ibv_global_route{dgid: remote.GID, sgid_index: C.uint8_t(p.local.Index), hop_limit: hopLimit}
	}
	if err := connect(p.messages, attr, ends.Messages); err != nil {
		return err
	}
	return connect(p.reads, attr, ends.Reads)
}

func connect(qp *C.struct_ibv_qp, attr C.struct_ibv_qp_attr, remote uint32) error {
	const toReceive = C.IBV_QP_STATE | C.IBV_QP_AV | C.IBV_QP_PATH_MTU | C.IBV_QP_DEST_QPN | C.IBV_QP_RQ_PSN | C.IBV_QP_MAX_DEST_RD_ATOMIC | C.IBV_QP_MIN_RNR_TIMER
	const toSend = C.IBV_QP_STATE | C.IBV_QP_SQ_PSN | C.IBV_QP_MAX_QP_RD_ATOMIC | C.IBV_QP_RETRY_CNT | C.IBV_QP_RNR_RETRY | C.IBV_QP_TIMEOUT
	attr.qp_state, attr.dest_qp_num = C.IBV_QPS_RTR, C.uint32_t(remote&packetMask)
	if err := check("finding a route to the peer's port", C.sennit_verbs_modify_qp(qp, &attr, toReceive)); err != nil {
		return err
	}
	attr.qp_state = C.IBV_QPS_RTS
	return check("connecting a queue pair", C.sennit_verbs_modify_qp(qp, &attr, toSend))
}

func (p *pair) Send(id uint64, slot uint32, n int, inline bool) error {
	var flags C.unsigned
	if inline {
		flags = C.IBV_SEND_INLINE
	}
	from := C.struct_ibv_sge{addr: C.uint64_t(p.d.c.slots) + C.uint64_t(slot)*nic.SlotBytes, length: C.uint32_t(n), lkey: p.d.c.mr.lkey}
	return check("posting a send", C.sennit_verbs_post(p.messages, C.uint64_t(id), C.IBV_WR_SEND, flags, from, 0, 0))
}

func (p *pair) Read(id uint64, into nic.Region, from nic.Key) error {
	r := into.(*region)
	to := C.struct_ibv_sge{addr: C.uint64_t(r.address), length: C.uint32_t(r.mr.length), lkey: r.mr.lkey}
	return check("posting a read", C.sennit_verbs_post(p.reads, C.uint64_t(id), C.IBV_WR_RDMA_READ, 0, to, C.uint64_t(from.Address), C.uint32_t(from.Key)))
}

func (p *pair) Halt() {
	if p.reads != nil {
		C.sennit_verbs_free_qp(p.reads)
		p.reads = nil
		// This fails only if the device has gone.
		C.sennit_verbs_modify_qp(p.messages, &C.struct_ibv_qp_attr{qp_state: C.IBV_QPS_ERR}, C.IBV_QP_STATE)
	}
}

func (p *pair) Close() {
	if p.Halt(); p.messages != nil {
		C.sennit_verbs_free_qp(p.messages)
	}
	if p.readDomain != nil {
		C.sennit_verbs_free_pd(p.readDomain)
	}
}

// A region implements [nic.Region].
type region struct {
	mr      *C.struct_ibv_mr
	address uint64 // by which the device knows it
	pin     runtime.Pinner
}

var idleRegions = sync.Pool{New: func() any { return new(region) }}

// Register gives each region addresses of its own. Devices reuse keys, and a program its buffers, so a late
// read could otherwise find another message. The low bits stay, for the sake of huge pages.
func (p *pair) Register(memory []byte, exposed bool) (nic.Region, error) {
	const keptBits = 21
	access, start := C.int(C.IBV_ACCESS_LOCAL_WRITE), uintptr(unsafe.Pointer(&memory[0]))
	if exposed {
		access = C.IBV_ACCESS_REMOTE_READ
	}
	r := idleRegions.Get().(*region)
	r.address = p.regions.Add(1)<<(keptBits+1) | uint64(start)&(1<<keptBits-1)
	r.pin.Pin(&memory[0])
	var err error
	if r.mr, err = C.sennit_verbs_register(p.readDomain, C.uintptr_t(start), C.size_t(len(memory)), C.uint64_t(r.address), access); r.mr == nil {
		r.pin.Unpin()
		return nil, failed("registering memory", err)
	}
	return r, nil
}

func (r *region) Key() nic.Key { return nic.Key{Address: r.address, Key: uint32(r.mr.rkey)} }

// Close has nobody to report to. It fails only for a region with a window, which this has not, or if the device has gone.
func (r *region) Close() {
	C.sennit_verbs_deregister(r.mr)
	r.pin.Unpin()
	r.mr = nil
	idleRegions.Put(r)
}

package links

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/testing/fakenic"
	"github.com/sennit-go/sennit/internal/wire"
)

var twoFakeDevices = map[string]func(*pair){"rdma": func(p *pair) { joinByFakeRDMA(p, 2, true) }}

// beat is the only way that time passes for a pair.
func (p *pair) beat() {
	for _, s := range p.sides() {
		s.session.Tick()
		s.rdma.hub.Beat()
	}
}

func (p *pair) stepSome() {
	for range p.random.IntN(30) {
		p.sides()[p.random.IntN(2)].step()
	}
}

func TestRDMALosesNothingThroughFaultsAndComesBack(t *testing.T) {
	sizes := []int{0, 8, 300, 20 << 10, 64<<10 + 1, 600 << 10, 2 << 20}
	var breaks uint64
	eachOf(t, twoFakeDevices, 24, func(p *pair) {
		p.a.rdma.fabric.SetFault(func() bool { return p.random.IntN(150) == 0 })
		var transfers []transfer
		for number := range 80 {
			from, host, device := p.random.IntN(2), p.sides()[p.random.IntN(2)].rdma.fake, p.random.IntN(2)
			transfers = append(transfers, startTransfer(p.sides()[from], p.sides()[1-from], number, sizes[p.random.IntN(len(sizes))]))
			switch p.stepSome(); p.random.IntN(24) {
			case 0:
				host.SetDown(device, true)
			case 1:
				host.SetCut(device, true)
			case 2, 3, 4, 5:
				host.SetDown(device, false)
				host.SetCut(device, false)
			case 6:
				host.SetLockLimit(host.Locked()+p.random.IntN(2<<20), true)
			case 7:
				host.SetLockLimit(1<<30, true)
			case 8:
				if p.seed%4 == 3 {
					host.Crash(device)
				}
			case 9, 10, 11, 12:
				p.beat()
			}
		}
		p.settle() // with no beat, so nothing waits for a timer
		p.wantDelivered(transfers...)

		p.a.rdma.fabric.SetFault(nil)
		for _, s := range p.sides() {
			s.rdma.fake.SetLockLimit(1<<30, true)
			for device := range 2 {
				s.rdma.fake.SetDown(device, false)
				s.rdma.fake.SetCut(device, false)
			}
		}
		for range 1100 { // more than the longest rest
			p.settle()
			p.beat()
		}
		p.wantRails(2)
		before := p.b.rdma.meter.Counts()
		last := startTransfer(p.a, p.b, 0, largeBytes)
		p.settle()
		p.wantDelivered(last)
		if now := p.b.rdma.meter.Counts(); now.ReadBytes-before.ReadBytes != largeBytes || now.OpenPairs != 2 || now.Regions != 0 {
			p.Errorf("afterwards the counts went from %+v to %+v", before, now)
		}
		breaks += p.a.rdma.conn.Breaks()
	})
	if breaks < 50 {
		t.Errorf("only %d rails broke", breaks)
	}
}

// The devices are held up, so each cancellation finds reads that are posted and not carried out.
func TestRDMAACancelledTransferIsNotTouchedByALateRead(t *testing.T) {
	eachOf(t, twoFakeDevices, 8, func(p *pair) {
		buf, got := bytes.Repeat([]byte{1}, largeBytes), make([]byte, largeBytes)
		send, recv := p.a.send(2, buf), p.b.recv(2, got)
		for reads := 1 + p.random.IntN(4); p.b.rdma.meter.Counts().Reads < reads; {
			p.a.step()
			turn := p.b.rdma.turn
			p.b.rdma.turn = nil
			p.b.step()
			p.b.rdma.turn = turn
		}
		cancelled := p.sides()[p.seed%2]
		if cancelled == p.a {
			p.a.core.Abandon(send, errAbandoned)
			copy(buf, bytes.Repeat([]byte{2}, largeBytes))
		} else {
			p.b.core.Abandon(recv, errAbandoned)
			clear(got)
		}
		if regions := cancelled.rdma.meter.Counts().Regions; regions != 0 {
			p.Errorf("%d regions have outlived the operation", regions)
		}
		next := startTransfer(p.a, p.b, 0, largeBytes)
		p.settle()
		p.wantDelivered(next)
		if cancelled == p.a && (!errors.Is(recv.Err, errs.ErrWithdrawn) || slices.Contains(got, 2)) || cancelled == p.b && slices.Contains(got, 1) {
			p.Errorf("the buffer was touched, or the receive gave %v", recv.Err)
		}
		if p.wantRails(2); p.a.rdma.conn.Breaks() == 0 {
			p.Error("no read was under way")
		}
	})
}

func TestRDMAPortsThatCannotReachEachOtherAreNotUsed(t *testing.T) {
	cutOff := map[string]func(*pair){"rdma": func(p *pair) {
		fabric := fakenic.New()
		a, b := fabric.NewHost(3), fabric.NewHost(2)
		a.SetCut(int(p.seed%2), true)
		joinByRDMA(p, a, b)
	}}
	eachOf(t, cutOff, 4, func(p *pair) {
		for range 20 {
			p.beat()
			p.settle()
		}
		p.wantRails(1)
		if rail, want := p.a.rdma.conn.Rails()[0], []string{"fake1 port 1 10.77.1.1", "fake0 port 1 10.77.0.1"}[p.seed%2]; rail.Local != want {
			p.Errorf("the rail is %+v, and not from %s", rail, want)
		}
		if breaks := p.a.rdma.conn.Breaks(); breaks != 0 {
			p.Errorf("%d rails were used before they were proven", breaks)
		}
	})
}

func TestRDMAAMessageThatComesJustBeforeArmIsSeen(t *testing.T) {
	eachOf(t, map[string]func(*pair){"rdma": func(p *pair) { joinByFakeRDMA(p, 1, false) }}, 1, func(p *pair) {
		p.a.rdma.fabric.Pause(true)
		message := startTransfer(p.a, p.b, 0, 8)
		p.settle()
		// The queue is woken for nothing, and the message comes after the poll that finds it empty.
		p.b.rdma.fake.BeforeArm = func() { p.a.rdma.fabric.Pause(false) }
		p.b.rdma.devices[0].Wake()
		p.settle()
		p.wantDelivered(message)
	})
}

// With hardware a failure takes seconds to show, by when the likelier paths have had their rest.
func TestRDMAEveryPathHasATurnBeforeAnyHasTwo(t *testing.T) {
	const devices = 3
	unreachable := map[string]func(*pair){"rdma": func(p *pair) {
		fabric := fakenic.New()
		a, b := fabric.NewHost(devices), fabric.NewHost(1)
		b.SetCut(0, true)
		fabric.Pause(true)
		joinByRDMA(p, a, b)
		p.a.rdma.fabric = fabric
	}}
	eachOf(t, unreachable, 4, func(p *pair) {
		var tried []string
		for range devices {
			for range 5 {
				p.beat()
			}
			tried = append(tried, p.a.rdma.meter.Counts().LatestAddress.String())
			p.a.rdma.fabric.Step(p.random.IntN) // the greeting is lost
			p.settle()
		}
		if slices.Sort(tried); len(slices.Compact(tried)) != devices {
			p.Errorf("it tried %q", tried)
		}
		p.a.rdma.fabric.Pause(false)
	})
}

// A meddler is a driver whose latest pair can be made to send anything.
type meddler struct {
	nic.Driver
	send func(message []byte)
}

type meddledDevice struct {
	nic.Device
	m *meddler
}

func (m *meddler) Open(name string, size nic.Size) (nic.Device, error) {
	size.Sends++
	d, err := m.Driver.Open(name, size)
	return meddledDevice{d, m}, err
}

func (d meddledDevice) NewPair(local nic.Address) (nic.Pair, error) {
	pair, err := d.Device.NewPair(local)
	d.m.send = func(message []byte) {
		const nobodys = 1 << 63
		last := len(d.Slots())/nic.SlotBytes - 1
		n := copy(d.Slots()[last*nic.SlotBytes:][:pair.InlineBytes()], message)
		_ = pair.Send(nobodys, uint32(last), n, true) // the fake's never fails
	}
	return pair, err
}

// Whatever a peer sends, the session ends or goes on, no memory beyond the receive's is written, and nothing is left.
func FuzzRDMAPeer(f *testing.F) {
	offer := func(place, offset, length byte) []byte {
		b := make([]byte, 42)
		b[0], b[1], b[2], b[10], b[20], b[28] = 2, place, 2, 2, offset, length
		return b
	}
	data := wire.Header{Kind: wire.Data, Len: 4}
	for steps := range byte(4) {
		for _, message := range [][]byte{{}, {0}, append(data.Append([]byte{0}), 1, 2, 3, 4), {1}, {3, 255, 0}, {3, 0, 1}, {9}, offer(7, 0, 1), offer(7, 16, 1), offer(8, 0, 1), offer(0, 0, 9)} {
			f.Add(false, 3*steps, message)
		}
		f.Add(true, 3*steps, []byte{9, 9, 9, 9, 9, 9, 9, 9, 1, 0, 0, 0, 0, 0})
		f.Add(true, 3*steps, append([]byte{9, 9, 9, 9, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1}, bytes.Repeat([]byte{1}, 23+70)...))
		f.Add(true, 3*steps, []byte{1})
	}
	f.Fuzz(func(t *testing.T, isNote bool, steps byte, text []byte) {
		synctest.Test(t, func(t *testing.T) {
			fabric := fakenic.New()
			m := &meddler{Driver: fabric.NewHost(1)}
			withPair(t, uint64(steps), func(p *pair) { joinByRDMA(p, m, fabric.NewHost(1)) }, func(p *pair) {
				const size = 1 << 20
				memory := make([]byte, 3*size)
				p.a.send(1, pattern(0, size))
				p.b.recv(1, memory[size:2*size])
				for range steps % 16 {
					p.a.step()
					p.b.step()
				}
				if isNote {
					p.a.rdma.conn.Post(text[:min(len(text), wire.MaxNoteBytes)])
				} else {
					m.send(text)
				}
				p.settle()
				if bytes.Count(memory[:size], []byte{0})+bytes.Count(memory[2*size:], []byte{0}) != 2*size {
					t.Error("memory beside the receive's was written")
				}
			})
		})
	})
}

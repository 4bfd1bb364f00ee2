//go:build cgo && linux

package stream_test

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/testing/fakecuda"
	"github.com/sennit-go/sennit/stream"
)

// A deviceLedger lends device memory of under 4 MiB, and remembers what is out.
type deviceLedger struct{ out sync.Map }

func (l *deviceLedger) Allocate(n int) ([]byte, error) {
	if n >= 4<<20 {
		return nil, errNoMemory
	}
	m, err := cuda.Alloc(0, n)
	if err != nil {
		return nil, err
	}
	l.out.Store(unsafe.SliceData(m.Bytes()), m)
	return m.Bytes(), nil
}

func (l *deviceLedger) Free(part []byte) {
	m, _ := l.out.LoadAndDelete(unsafe.SliceData(part))
	if err := m.(*cuda.Memory).Release(); err != nil {
		panic(err)
	}
}

func (p *pair) upload(data []byte) []byte {
	m, err := cuda.Alloc(0, len(data))
	p.check(err)
	p.Cleanup(func() { p.check(m.Release()) })
	p.check(cuda.Copy(m.Bytes(), data))
	return m.Bytes()
}

func (p *pair) wantContents(got, want []byte, onDevice bool) {
	p.Helper()
	onHost := make([]byte, len(got))
	if p.check(cuda.Copy(onHost, got)); !bytes.Equal(onHost, want) || device.Holds(got) != onDevice {
		p.Fatalf("%d bytes came as %d, and on the device is %v", len(want), len(got), device.Holds(got))
	}
}

// mixed gives a message, and the same with each odd part on the device.
func (p *pair) mixed(sizes ...int) (data, parts [][]byte) {
	data = random(sizes...)
	parts = slices.Clone(data)
	for i := 1; i < len(parts); i += 2 {
		parts[i] = p.upload(data[i])
	}
	return data, parts
}

var mixedSizes = [][]int{
	{0, 1},
	{0, 1 << 20},
	{7, 300, 70_000, 65_536, 0, 65_537, 9},
	{3000, 5000, 3000, 5000}, // the host's parts are a segment
	slices.Repeat([]int{1, 2}, 70),
}

func TestDeviceParts(t *testing.T) {
	if !fakecuda.WithDriver(t) {
		return
	}
	for name, test := range map[string]func(*testing.T){
		"land where the reader says":    testDevicePartsLand,
		"are read into any buffer":      testReadIntoWithDevices,
		"are freed unless they're read": testDevicePartsAreFreed,
		"wait for their read":           testDevicePartsWait,
		"pass through a conn":           testConnWithDevices,
	} {
		t.Run(name, test)
	}
}

func testDevicePartsLand(t *testing.T) {
	l := new(deviceLedger)
	for _, config := range []stream.Config{{}, {DeviceAllocator: l}} {
		overEach(t, config, func(p *pair) {
			near, far := p.open()
			for _, sizes := range mixedSizes {
				data, parts := p.mixed(sizes...)
				wrote := start(func() error { return near.Write(p.ctx, parts...) })
				got := must(far.Read(p.ctx))
				if p.check(<-wrote); len(got) != len(data) {
					p.Fatalf("got %d parts, want %d", len(got), len(data))
				}
				for i := range got {
					onDevice := i%2 == 1 && config.DeviceAllocator != nil
					if p.wantContents(got[i], data[i], onDevice); onDevice {
						l.Free(got[i])
					}
				}
			}
		})
	}
}

func testReadIntoWithDevices(t *testing.T) {
	overEach(t, stream.Config{DeviceAllocator: new(deviceLedger)}, func(p *pair) {
		near, far := p.open()
		for _, sizes := range append(mixedSizes, []int{5}, []int{100_000}, []int{1 << 20}) {
			data, parts := p.mixed(sizes...)
			want := slices.Concat(data...)
			for i, buf := range [][]byte{make([]byte, len(want)+3), p.upload(make([]byte, len(want)+3))} {
				wrote := start(func() error { return near.Write(p.ctx, parts...) })
				p.wantContents(buf[:must(far.ReadInto(p.ctx, buf))], want, i == 1)
				p.check(<-wrote)
			}
		}
	})
}

func testDevicePartsAreFreed(t *testing.T) {
	l, host := new(deviceLedger), &ledger{out: map[*byte]bool{}}
	p := newPair(t, sennit.Config{}, stream.Config{Allocator: host, DeviceAllocator: l})
	near, far := p.open()
	_, parts := p.mixed(70_000, 5, 9, 80_000, 0, 4<<20)
	wrote := start(func() error { return near.Write(p.ctx, parts[:4]...) })
	must(far.ReadInto(p.ctx, make([]byte, 1<<20)))
	p.check(<-wrote)

	wrote = start(func() error { return near.Write(p.ctx, parts...) })
	p.wantReadError(far, errNoMemory)
	p.check(far.Close(p.ctx))
	p.want(<-wrote, stream.ErrRemoteClosed)
	for range l.out.Range {
		t.Error("a device part was never freed")
	}
	if len(host.out) > 0 {
		t.Error("a host part was never freed")
	}
}

func testDevicePartsWait(t *testing.T) {
	overEach(t, stream.Config{}, func(p *pair) {
		near, far := p.open()
		part := p.upload([]byte("unread"))
		if must(near.TryWrite(part)) {
			p.Fatal("TryWrite took device memory")
		}
		p.want(near.Write(p.soon(), part), context.DeadlineExceeded)
		p.check(near.Write(p.ctx, []byte("next")))
		p.wantRead(far, []byte("next"))
	})
}

func testConnWithDevices(t *testing.T) {
	p := newPair(t, sennit.Config{}, stream.Config{})
	near, far := p.open()
	data := random(200_000)[0]
	if n := must(near.Conn().Write(p.upload(data))); n != len(data) {
		t.Fatalf("it wrote %d bytes of %d", n, len(data))
	}
	got := p.upload(make([]byte, len(data)))
	must(io.ReadFull(far.Conn(), got))
	p.wantContents(got, data, true)
}

package links

import (
	"testing"

	"github.com/sennit-go/sennit/internal/testing/fakenic"
)

// The leader stops after its greeting. The follower proves the rail, sends, is told that the message has left, and
// exits. The leader then drains, as the mesh does before it gives a peer up.
func TestRDMAADrainDeliversFromARailThatHasYetToBeProven(t *testing.T) {
	var fabric *fakenic.Fabric
	paused := map[string]func(*pair){"rdma": func(p *pair) {
		fabric = fakenic.New()
		fabric.Pause(true)
		joinByRDMA(p, fabric.NewHost(1), fabric.NewHost(1))
	}}
	eachOf(t, paused, 1, func(p *pair) {
		recv := p.a.recv(1, make([]byte, 8))
		p.settle()
		fabric.Pause(false)
		p.run(p.b)
		send := p.b.send(1, pattern(0, 8))
		p.run(p.b)
		if p.a.rdma.conn.Drain(); !send.Succeeded() || !recv.Succeeded() {
			p.Errorf("the send has succeeded: %v; the receive: %v", send.Succeeded(), recv.Succeeded())
		}
	})
}

func TestRDMAArmSeesMoreThanABatchOfCompletions(t *testing.T) {
	eachOf(t, map[string]func(*pair){"rdma": func(p *pair) { joinByFakeRDMA(p, 1, false) }}, 1, func(p *pair) {
		queue := p.b.rdma.devices[0].conn
		queue.(interface{ Woken() }).Woken()
		var all []transfer
		for i := range 100 {
			all = append(all, startTransfer(p.a, p.b, i, 8))
			p.run(p.a)
		}
		if queue.Arm() || !queue.Poll() || queue.Arm() {
			p.Error("it was armed with completions that will raise no event")
		}
		p.settle()
		p.wantDelivered(all...)
	})
}

// untilARead holds the receiver's device up, with a read posted.
func (p *pair) untilARead(from, to *side) {
	for reads := to.rdma.meter.Counts().Reads; to.rdma.meter.Counts().Reads == reads; {
		from.step()
		turn := to.rdma.turn
		to.rdma.turn = nil
		to.step()
		to.rdma.turn = turn
	}
}

// The seeds go through which end sends, and which cancels.
func TestRDMACancellationsDoNotRestAPath(t *testing.T) {
	eachOf(t, map[string]func(*pair){"rdma": func(p *pair) { joinByFakeRDMA(p, 1, true) }}, 8, func(p *pair) {
		from, to := p.sides()[p.seed%2], p.sides()[1-p.seed%2]
		for round := range uint64(5) {
			send, recv := from.send(100+round, pattern(0, largeBytes)), to.recv(100+round, make([]byte, largeBytes))
			if p.untilARead(from, to); p.seed/2%2 == 0 {
				to.core.Abandon(recv, errAbandoned)
			} else {
				from.core.Abandon(send, errAbandoned)
			}
			p.settle()
			p.wantRails(1)
		}
		if p.a.rdma.conn.Breaks() < 2 {
			p.Error("too few reads were under way")
		}
	})
}

func TestRDMAAnOldKernelsDeviceDoesNotFillTheUsersPages(t *testing.T) {
	old := map[string]func(*pair){"rdma": func(p *pair) {
		joinByFakeRDMA(p, 1, true)
		p.b.rdma.fake.OldKernel = true
	}}
	eachOf(t, old, 1, func(p *pair) {
		p.a.send(100, pattern(0, largeBytes))
		recv := p.b.recv(100, make([]byte, largeBytes))
		p.untilARead(p.a, p.b)
		p.b.core.Abandon(recv, errAbandoned) // which would cost the rail if the read were into that buffer
		next := startTransfer(p.a, p.b, 0, largeBytes)
		p.settle()
		if p.wantDelivered(next); p.b.rdma.conn.Breaks() != 0 {
			p.Error("the read was into the user's memory")
		}
	})
}

func TestRDMAAPathThatRefusesEveryReadIsRested(t *testing.T) {
	eachOf(t, map[string]func(*pair){"rdma": func(p *pair) { joinByFakeRDMA(p, 1, true) }}, 2, func(p *pair) {
		from, to := p.sides()[p.seed%2], p.sides()[1-p.seed%2]
		from.rdma.fake.RefusesReads = true
		for range 12 {
			message := startTransfer(from, to, 0, largeBytes)
			p.settle()
			p.wantDelivered(message)
		}
		if rails := len(p.a.rdma.conn.Rails()); rails != 0 || p.a.rdma.conn.Breaks() > 10 {
			p.Errorf("it has %d rails, after %d breaks", rails, p.a.rdma.conn.Breaks())
		}
	})
}

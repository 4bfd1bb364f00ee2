//go:build softroce && linux

package links

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/links/rdma/verbs"
)

// With this tag, the conformance suite runs over the two devices of .ci/with-rdma, and over nothing else.
func init() { kinds, mostSeeds = map[string]func(*pair){"verbs": joinByVerbs}, 3 }

func joinByVerbs(p *pair) {
	p.await = func(sides []*side) bool {
		var watched []int
		posted := 0
		for _, s := range sides {
			posted += s.rdma.meter.Counts().Posted
			for _, h := range s.rdma.devices {
				watched = append(watched, descriptors[h])
			}
		}
		// A side that is not running posts no more receives, and each device has half of those that it has.
		a, b := p.a.rdma.meter.Counts(), p.b.rdma.meter.Counts()
		if posted == 0 || !slices.Contains(sides, p.b) && a.Sends-b.Receives > b.ReceiveSlots/4 {
			return readable(0, watched...)
		} else if !readable(time.Minute, watched...) {
			p.Fatalf("%d requests are posted, and no wake-up has come", posted)
		}
		return true
	}
	joinByRDMA(p, verbs.Driver{}, verbs.Driver{})
	p.settle()
	p.wantRails(2)
}

func readable(patience time.Duration, watched ...int) bool {
	var list []unix.PollFd
	for _, fd := range watched {
		list = append(list, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	for {
		if n, err := unix.Poll(list, int(patience.Milliseconds())); !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// descriptors has the one that wakes each host of a real device.
var descriptors = map[*manualHost]int{}

func (h *manualHost) Register(fd int, _ bool) error {
	h.kernelReady, descriptors[h] = func() bool { return readable(0, fd) }, fd
	return nil
}

func (h *manualHost) Unregister(int) {
	h.kernelReady = nil
	delete(descriptors, h)
}

package rdma

import (
	"bytes"
	"testing"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
)

// What a device refuses. As this runs over both kinds, it also shows that the fake is like the real one.
func TestAPeerReadsOnlyWhatIsExposedToIt(t *testing.T) {
	const size = 10000
	driver := newHost(t).driver()
	names, err := driver.Devices()
	must(t, err)
	device, err := driver.Open(names[0], nic.Size{Slots: 2, Receives: 1, Completions: 16, Sends: 1, Reads: 1})
	must(t, err)
	t.Cleanup(device.Close)
	addresses, err := device.Addresses()
	must(t, err)
	here := addresses[len(addresses)-1]
	newPair := func(t *testing.T) nic.Pair {
		p, err := device.NewPair(here)
		must(t, err)
		t.Cleanup(func() { p.Halt(); p.Close() })
		return p
	}
	register := func(t *testing.T, p nic.Pair, memory []byte, exposed bool) nic.Region {
		r, err := p.Register(memory, exposed)
		must(t, err)
		t.Cleanup(r.Close)
		return r
	}

	secret := bytes.Clone(payload(0, size))
	for name, key := range map[string]func(*testing.T, nic.Pair) nic.Key{
		"exposed":         func(t *testing.T, p nic.Pair) nic.Key { return register(t, p, secret, true).Key() },
		"to another peer": func(t *testing.T, _ nic.Pair) nic.Key { return register(t, newPair(t), secret, true).Key() },
		"for receiving":   func(t *testing.T, p nic.Pair) nic.Key { return register(t, p, secret, false).Key() },
		"one byte short":  func(t *testing.T, p nic.Pair) nic.Key { return register(t, p, secret[:size-1], true).Key() },
		"earlier, with a key that is used again": func(t *testing.T, p nic.Pair) nic.Key {
			earlier, err := p.Register(secret, true)
			must(t, err)
			address := earlier.Key().Address
			earlier.Close()
			return nic.Key{Address: address, Key: register(t, p, secret, true).Key().Key}
		},
	} {
		t.Run(name, func(t *testing.T) {
			owner, reader, got := newPair(t), newPair(t), make([]byte, size)
			must(t, owner.Connect(here, reader.Ends()))
			must(t, reader.Connect(here, owner.Ends()))
			must(t, reader.Read(1<<32, register(t, reader, got, false), key(t, owner)))
			var done [1]nic.Completion
			until(t, "the read has ended", func() bool {
				n, err := device.Poll(done[:])
				must(t, err)
				return n == 1
			})
			if allowed := name == "exposed"; done[0].Err == nil != allowed || bytes.Equal(got[:100], secret[:100]) != allowed {
				t.Errorf("the read gave %v, and %v", done[0].Err, got[:8])
			}
		})
	}
}

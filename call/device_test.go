//go:build cgo && linux

package call_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/testing/fakecuda"
)

func TestRequestsAndRepliesInDeviceMemory(t *testing.T) {
	if !fakecuda.WithDriver(t) {
		return
	}
	data := bytes.Repeat([]byte("0123456"), 50_000)
	m, err := cuda.Alloc(0, len(data))
	must(t, err)
	must(t, cuda.Copy(m.Bytes(), data))
	eachTransport(t, func(t *testing.T, r *rig) {
		r.server.Handle("device", func(_ context.Context, request []byte) ([]byte, error) { return m.Bytes()[:len(request)], nil })
		for _, size := range []int{1, 5000, len(data)} {
			for _, name := range []string{"echo", "device"} {
				must(t, r.client.Notify(r.ctx, name, m.Bytes()[:size]))
				reply, err := r.client.Call(r.ctx, name, m.Bytes()[:size])
				if must(t, err); !bytes.Equal(reply, data[:size]) {
					t.Errorf("%s changed %d bytes", name, size)
				}
			}
		}
		must(t, r.client.Flush(r.ctx))
	})
	must(t, m.Release())
}

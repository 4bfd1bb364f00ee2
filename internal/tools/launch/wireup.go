package launch

import (
	"context"
	"crypto/rand"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/internal/wire/address"
)

// A root serves the wire-up for the ranks that call job.Join.
type root struct {
	addr  string
	env   []string // the variables that lead a rank to it
	fail  context.CancelCauseFunc
	close func() // it waits for no goodbye, since no rank is left
}

func startRoot(size int, allLocal bool) (*root, error) {
	config := sennit.Config{Listen: ":0", Progress: "block"}
	// A local job stays on loopback, unless its ranks may not use that. A bad list fails in sennit.New.
	allowed, _ := address.ParseFilter(os.Getenv("SENNIT_INTERFACES"))
	if allLocal && allowed.Allows(address.Local{Interface: "lo", IP: netip.MustParseAddr("127.0.0.1")}) {
		config.Listen = "127.0.0.1:0"
	}
	id := rand.Text()
	r := &root{env: []string{"SENNIT_JOB=" + id, "SENNIT_SIZE=" + strconv.Itoa(size)}}
	if os.Getenv("SENNIT_SECRET") == "" && !strings.EqualFold(strings.TrimSpace(os.Getenv("SENNIT_AUTH")), "none") {
		config.Secret = rand.Text() + rand.Text()
		r.env = append(r.env, "SENNIT_SECRET="+config.Secret)
	}
	node, err := sennit.New(config)
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(context.Background())
	var serving sync.WaitGroup
	job := directory.Job{Digest: directory.Digest(id), Arbiter: true}
	serving.Go(func() { _, _ = wireup.Serve(ctx, node, job, size) }) // the ranks are told of a failure, and report it
	r.addr, r.env, r.fail = node.Addr(), append(r.env, "SENNIT_ROOT="+node.Addr()), fail
	r.close = func() {
		fail(nil)
		_ = node.Close(ctx)
		serving.Wait()
	}
	return r, nil
}

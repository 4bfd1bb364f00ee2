package node_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/testing/simnet"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

const mib = 1 << 20

// A side is one of two simulated nodes, with its connection to the other.
type side struct {
	*sennit.Node
	t       *testing.T
	process *simnet.Process
	peer    *sennit.Peer
}

// twoSides runs a test on two nodes of one host, or else of two hosts that have 1 MiB/s between them.
func twoSides(t *testing.T, oneHost bool, test func(t *testing.T, owner, user side)) {
	synctest.Test(t, func(t *testing.T) {
		net := simnet.New(simnet.Config{})
		defer net.Close()
		lan := net.LAN(10*time.Microsecond, mib)
		start := func(host *simnet.Host, listen string) side {
			s := side{t: t, process: host.Start()}
			var err error
			s.Node, err = s.process.Node(sennit.Config{Listen: listen, Transports: "shm,tcp", PoolBytes: 16 * mib})
			s.check(err)
			return s
		}
		host := net.Host("first", lan)
		owner := start(host, ":7000")
		if !oneHost {
			host = net.Host("second", lan)
		}
		user := start(host, "")
		var err error
		user.peer, err = user.Dial(t.Context(), owner.Addr())
		user.check(err)
		owner.peer, err = owner.Accept(t.Context())
		owner.check(err)
		test(t, owner, user)
	})
}

func (s side) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s side) alloc(size int) *sennit.Buffer {
	b, err := s.Alloc(size)
	s.check(err)
	return b
}

func (s side) expose(mem []byte, access sennit.Access) *sennit.Region {
	r, err := s.Expose(mem, access)
	s.check(err)
	return r
}

func (s side) open(r *sennit.Region) *sennit.Remote {
	remote, err := s.peer.Open(s.t.Context(), r.Key())
	s.check(err)
	return remote
}

func (s side) status() inspect.Node {
	report := (*node.Node)(s.Node).Status()
	report.ID, report.State = s.ID(), inspect.Running
	return report
}

// shows looks for each text in the node's view, whatever the widths of the columns.
func (s side) shows(texts ...string) {
	s.t.Helper()
	view := diagnose.NewView([]inspect.Node{s.status()}).Page(diagnose.Layout{Lines: 200}).String()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(view), " "), text) {
			s.t.Errorf("%q is not in\n%s", text, view)
		}
	}
}

func TestAReportHasBuffersAndRegionsButNoKey(t *testing.T) {
	twoSides(t, true, func(t *testing.T, owner, user side) {
		owner.check(owner.peer.Send(t.Context(), 9, []byte("ordinary")))
		if m := owner.status().Memory; m != nil {
			t.Errorf("a node that uses no buffers has %+v", m)
		}
		shared, private := owner.expose(owner.alloc(mib).Bytes()[:64], sennit.ReadWrite), owner.expose(make([]byte, 8), sennit.ReadOnly)
		user.open(shared)
		user.open(private)
		given, gave := owner.alloc(14*mib), make(chan error)
		go func() { gave <- owner.peer.Give(t.Context(), 1, given) }()
		_, _, err := user.peer.Take(t.Context(), 1)
		user.check(errors.Join(err, <-gave))
		owner.alloc(mib / 2).Release()

		want := &inspect.Memory{
			PoolBytes: 15*mib + mib/2, PoolLimit: 16 * mib, IdleBytes: mib / 2, LentBytes: 14 * mib, Buffers: 1, BufferBytes: mib, HandedOver: 1, RegionBytes: 72,
			Regions: []inspect.Region{{Number: 1, Bytes: 64, Writable: true, InBuffer: true, Peers: 1, DirectPeers: 1}, {Number: 2, Bytes: 8, Peers: 1}},
		}
		if got := owner.status().Memory; !reflect.DeepEqual(got, want) {
			t.Errorf("the owner has %+v, and not %+v", got, want)
		}
		want = &inspect.Memory{PoolLimit: 16 * mib, MappedBytes: 15 * mib, Buffers: 1, BufferBytes: 14 * mib, Remotes: 2}
		if got := user.status().Memory; !reflect.DeepEqual(got, want) {
			t.Errorf("the user has %+v, and not %+v", got, want)
		}
		owner.shows("uses 15 MiB of its pool's 16 MiB (SENNIT_POOL): its peers hold 14 MiB, and its own program 1 MiB")

		reports, err := json.Marshal([]inspect.Node{owner.status(), user.status()})
		owner.check(err)
		key := shared.Key()
		secret := key[len(key)-16:]
		for _, form := range []string{hex.EncodeToString(secret), base64.StdEncoding.EncodeToString(key), fmt.Sprint(binary.LittleEndian.Uint64(secret))} {
			if bytes.Contains(reports, []byte(form)) {
				t.Errorf("the key is in %s", reports)
			}
		}
	})
}

func TestAccessesThatWaitForAStalledOwner(t *testing.T) {
	twoSides(t, true, func(t *testing.T, owner, user side) {
		region := owner.expose(make([]byte, mib), sennit.ReadWrite)
		remote := user.open(region)
		resume := owner.process.Pause()
		var calls sync.WaitGroup
		for _, call := range []func(context.Context) error{
			func(ctx context.Context) error { _, err := user.peer.Open(ctx, region.Key()); return err },
			func(ctx context.Context) error { return remote.Put(ctx, 0, make([]byte, mib)) },
			func(ctx context.Context) error { return remote.Get(ctx, 0, make([]byte, 16)) },
			func(ctx context.Context) error { _, err := remote.Add(ctx, 0, 1); return err },
			remote.Flush,
		} {
			calls.Go(func() {
				if err := call(t.Context()); err != nil {
					t.Error(err)
				}
			})
			time.Sleep(time.Second) // of the simulation
		}
		them, us := fmt.Sprint("node ", owner.ID()), fmt.Sprint("node ", user.ID())
		user.shows("open at "+them+" a region 0 B", "put to "+them+" a region 1 MiB", "get from "+them+" a region 16 B", "atomic at "+them+" a region 8 B",
			"flush to "+them+" no tag", them+" is stalled, and "+us+" waits for it "+us+": open at "+them+", a region")
		resume()
		calls.Wait()
		user.shows("nothing pending")
	})
}

func TestARegionThatIsClosingIsNeverLeftOut(t *testing.T) {
	twoSides(t, false, func(t *testing.T, owner, user side) {
		for range inspect.MostRegions + 2 {
			owner.expose(make([]byte, 1), sennit.ReadOnly)
		}
		region := owner.expose(make([]byte, 8*mib), sennit.ReadOnly)
		remote, results := user.open(region), make(chan error)
		go func() { results <- remote.Get(t.Context(), 0, make([]byte, 8*mib)) }()
		time.Sleep(time.Second) // of the simulation, in which the get takes 8 s
		resume := user.process.Pause()
		go func() { results <- region.Close(t.Context()) }()
		time.Sleep(5 * time.Second)

		m := owner.status().Memory
		if want := []inspect.Region{{Number: inspect.MostRegions + 3, Bytes: 8 * mib, Closing: true, Peers: 1, Holders: []inspect.Holder{{Peer: user.ID()}}}, {Number: 1, Bytes: 1}}; !reflect.DeepEqual(m.Regions[:2], want) ||
			len(m.Regions) != inspect.MostRegions || m.RegionsOmitted != 3 {
			t.Errorf("%d regions and %d omitted, starting with %+v", len(m.Regions), m.RegionsOmitted, m.Regions[:2])
		}
		owner.shows("and 995 more regions", "close a region 8 MiB", "to close a region of 8 MiB", fmt.Sprint("it waits for node ", user.ID(), ", which is stalled"))
		resume()
		owner.check(errors.Join(<-results, <-results))
	})
}

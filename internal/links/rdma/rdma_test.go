package rdma

import (
	"encoding/hex"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/wire"
)

func at(device uint8, fabric nic.Fabric, gid string) address {
	return address{device, nic.Address{Port: 1, Fabric: fabric, GID: netip.MustParseAddr(gid).As16()}}
}

func TestANoteHasTheLayoutInTheDocs(t *testing.T) {
	a := address{1, nic.Address{Port: 2, Index: 3, Fabric: nic.RoCEv2, MTU: 5, Global: true, LID: 0x706, GID: netip.MustParseAddr("10.0.0.9").As16()}}
	n := note{serial: 7, highest: 8, cancelled: 6, addresses: []address{a}, rails: []listing{{8, a, address{}, nic.Ends{Messages: 17, Reads: 18, FirstPacket: 19}, 20}}}
	const addressText = "01 02 03 02 05 01 0607 00000000000000000000ffff0a000009"
	text := "07000000 08000000 06000000 01 01" + addressText + "08000000" + addressText + strings.Repeat("00", 24) + "11000000 12000000 13000000 1400000000000000"
	if got := hex.EncodeToString(n.encode()); got != strings.ReplaceAll(text, " ", "") {
		t.Errorf("it is %s", got)
	}
	if parsed, err := parseNote(n.encode()); err != nil || !reflect.DeepEqual(parsed, n) {
		t.Errorf("it parses as %+v, %v", parsed, err)
	}
	for length := range len(n.encode()) {
		if _, err := parseNote(n.encode()[:length]); err == nil {
			t.Errorf("its first %d bytes parse", length)
		}
	}
	longest := note{addresses: make([]address, mostAddresses), rails: make([]listing, mostRails)}
	if length := len(longest.encode()); length > wire.MaxNoteBytes {
		t.Errorf("a note can have %d bytes", length)
	}
}

func TestTheLikeliestPathComesFirst(t *testing.T) {
	const ib, v2, v1 = nic.InfiniBand, nic.RoCEv2, nic.RoCEv1
	// In each case, the last of each list go together.
	for name, c := range map[string]struct {
		locals, remotes []address
		paths           int
	}{
		"one subnet":       {[]address{at(0, v2, "10.1.0.1"), at(1, v2, "10.2.7.1")}, []address{at(1, v2, "10.2.8.2"), at(0, v2, "10.2.7.2")}, 4},
		"routable":         {[]address{at(0, v2, "fe80::1"), at(0, v2, "fd00::1")}, []address{at(0, v2, "fe80::2"), at(0, v2, "fd77::2")}, 2},
		"RoCE v2":          {[]address{at(0, v1, "10.0.0.1"), at(0, v2, "fe80::1")}, []address{at(0, v1, "10.0.0.2"), at(0, v2, "fe80::2")}, 2},
		"InfiniBand":       {[]address{at(0, v2, "10.0.0.1"), at(1, ib, "fe80::1")}, []address{at(0, v2, "10.0.0.2"), at(2, ib, "fe80::2")}, 2},
		"the same place":   {[]address{at(1, ib, "fe80::1")}, []address{at(0, ib, "fe80::2"), at(1, ib, "fe80::9:0:0:2")}, 2},
		"only like fabric": {[]address{at(0, ib, "fe80::1"), at(1, v2, "10.0.0.1")}, []address{at(0, v2, "fe80::2"), at(1, v2, "192.168.0.2")}, 1},
	} {
		paths := findPaths(c.locals, c.remotes)
		if len(paths) != c.paths || paths[0].local != c.locals[len(c.locals)-1] || paths[0].remote != c.remotes[len(c.remotes)-1] {
			t.Errorf("%s: the paths are %+v", name, paths)
		}
	}
}

func TestAConnectionIsAsSmallAsTheDocsSay(t *testing.T) {
	if size := unsafe.Sizeof(Conn{}) + unsafe.Sizeof(rail{}) + unsafe.Sizeof(tcp.Link{}) + mostPaths*unsafe.Sizeof(path{}); size > 5<<10 {
		t.Errorf("it has %d bytes", size)
	} else {
		t.Logf("it has %d bytes", size)
	}
}

package diagnose

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestTheSocketsThatCouldTakeAConnection(t *testing.T) {
	var table strings.Builder
	for inode, at := range []string{"127.0.0.1:80", "127.0.0.2:80", "0.0.0.0:81", "[::]:82", "[::1]:80"} {
		place := netip.MustParseAddrPort(at)
		var host string
		for word := range slices.Chunk(place.Addr().AsSlice(), 4) {
			host += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(word))
		}
		for _, state := range []string{"0A", "01"} {
			fmt.Fprintf(&table, "0: %s:%04X 0:0 %s 0:0 0:0 0 0 0 %d 1\n", host, place.Port(), state, inode)
		}
	}
	listeners := parseTCPListeners("sl local_address\n" + table.String())
	for at, want := range map[string]string{"127.0.0.1:80": "0", "127.0.0.3:80": "", "[::1]:80": "4", "127.0.0.1:81": "2", "[::1]:81": "", "127.0.0.1:82": "3"} {
		if got := strings.Join(takers(listeners, netip.MustParseAddrPort(at)), " "); got != want {
			t.Errorf("%s: got %q, want %q", at, got, want)
		}
	}
}

func TestOnlyThisHostsPlacesAreLocal(t *testing.T) {
	got := localPlaces(t.Context(), []string{"192.0.2.1:80", "127.0.0.1:80", "[::ffff:127.0.0.1]:80", "[fe80::1%lo]:80"})
	if fmt.Sprint(got) != "[127.0.0.1:80]" {
		t.Error(got)
	}
}

package diagnose

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sennit-go/sennit/internal/wire"
	"github.com/sennit-go/sennit/internal/wire/address"
)

// A Listener is a process of this user's, on this host, that has a node.
type Listener struct {
	PID int
	// Addr has only the places at which the process itself listens, as IP addresses.
	Addr address.Address
}

// FindListener finds the process that would answer at an address. It asks the kernel, and contacts
// nobody, since whoever answers at a place can claim any identity.
func FindListener(ctx context.Context, at address.Address) (found Listener, ok bool) {
	sockets, _ := findSockets() // with no /proc, none is found
	if at.ID != (wire.ID{}) {
		sockets = slices.DeleteFunc(sockets, func(s socket) bool { return s.id != at.ID })
	}
	if len(sockets) == 0 {
		return found, false
	}
	ports := tcpListeners()
	inodes := map[netip.AddrPort][]string{} // of every socket that could take a connection to that place
	places := slices.DeleteFunc(localPlaces(ctx, at.Candidates), func(place netip.AddrPort) bool {
		inodes[place] = takers(ports, place)
		return len(inodes[place]) == 0
	})
	if len(places) == 0 {
		return found, false
	}
	for _, nodes := range gather(sockets, func(s socket) int { return s.pid }) {
		held := heldSockets(nodes[0].pid)
		nodes = slices.DeleteFunc(nodes, func(s socket) bool { return !held[s.inode] })
		for _, place := range places {
			if len(nodes) > 0 && !slices.ContainsFunc(inodes[place], func(inode string) bool { return !held[inode] }) {
				found.Addr.Candidates = append(found.Addr.Candidates, place.String())
			}
		}
		if len(found.Addr.Candidates) > 0 {
			if found.PID = nodes[0].pid; len(nodes) == 1 {
				found.Addr.ID = nodes[0].id
			}
			return found, true
		}
	}
	return found, false
}

// localPlaces resolves the candidates, and keeps those that lead to this host. A link-local address may
// lead elsewhere even if this host has it too.
func localPlaces(ctx context.Context, candidates []string) (places []netip.AddrPort) {
	own := map[netip.Addr]bool{}
	addrs, _ := net.InterfaceAddrs() // loopback is known without them
	for _, a := range addrs {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && !prefix.Addr().IsLinkLocalUnicast() {
			own[prefix.Addr()] = true
		}
	}
	for _, candidate := range candidates {
		host, port, _ := address.Split(candidate)
		ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // the dial reports a name that does not resolve
		for _, ip := range ips {
			place := netip.AddrPortFrom(ip.Unmap(), port)
			if (place.Addr().IsLoopback() || own[place.Addr()]) && !slices.Contains(places, place) && len(places) < address.MostCandidates {
				places = append(places, place)
			}
		}
	}
	return places
}

type tcpListener struct {
	at    netip.AddrPort
	inode string
}

func tcpListeners() []tcpListener {
	four, _ := os.ReadFile("/proc/net/tcp")
	six, _ := os.ReadFile("/proc/net/tcp6") // a kernel may have no IPv6
	return parseTCPListeners(string(four) + string(six))
}

// parseTCPListeners reads the kernel's table, which has an address as words of 32 bits, each in the host's byte order.
func parseTCPListeners(table string) (found []tcpListener) {
	const local, state, inode, listens = 1, 3, 9, "0A"
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) <= inode || fields[state] != listens {
			continue
		}
		host, portText, _ := strings.Cut(fields[local], ":")
		raw, _ := hex.DecodeString(host)
		for i := 0; i+4 <= len(raw); i += 4 {
			binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
		}
		port, err := strconv.ParseUint(portText, 16, 16)
		if ip, ok := netip.AddrFromSlice(raw); ok && err == nil {
			found = append(found, tcpListener{netip.AddrPortFrom(ip.Unmap(), uint16(port)), fields[inode]})
		}
	}
	return found
}

// takers gives the sockets that listen at a place, or at its port on every address.
func takers(listeners []tcpListener, place netip.AddrPort) (inodes []string) {
	for _, l := range listeners {
		ip := l.at.Addr()
		if l.at == place || l.at.Port() == place.Port() && ip.IsUnspecified() && (ip.Is6() || place.Addr().Is4()) {
			inodes = append(inodes, l.inode)
		}
	}
	return inodes
}

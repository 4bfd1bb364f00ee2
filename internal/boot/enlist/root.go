package enlist

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/wireup"
)

const loopback = "127.0.0.1"

// A root is where the ranks meet: a node that somebody else runs, or a host where rank 0 runs one.
type root struct {
	addr     string // a node's full address
	host     string
	port     int  // 0 for those that the job's identity gives
	loopback bool // only this host can reach it
}

// parseRoot reads a host, a "host:port" or a node's address. what names it in an error.
func parseRoot(what, text string) (root, error) {
	bad := fmt.Errorf("%s is %.80q, but accepts a host, host:port, or a node's address", what, text)
	if idText, places, isAddr := strings.Cut(text, "@"); isAddr {
		var id sennit.ID
		if id.UnmarshalText([]byte(idText)) != nil {
			return root{}, bad
		}
		r := root{addr: text, loopback: true}
		for place := range strings.SplitSeq(places, ",") {
			each, ok := parsePlace(place)
			if !ok {
				return root{}, bad
			}
			r.loopback = r.loopback && each.loopback
		}
		return r, nil
	}
	if r, ok := parsePlace(text); ok {
		return r, nil
	}
	if r, err := hostRoot(what, text); err == nil {
		return r, nil
	}
	return root{}, bad
}

func parsePlace(text string) (r root, ok bool) {
	host, portText, splitErr := net.SplitHostPort(text)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	r, hostErr := hostRoot("", host)
	r.port = int(port)
	return r, splitErr == nil && portErr == nil && hostErr == nil && port != 0
}

// hostRoot looks no name up: a host's own name often gives a loopback address there alone.
func hostRoot(what, host string) (root, error) {
	if ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")); err == nil {
		return root{host: ip.String(), loopback: ip.IsLoopback()}, nil
	}
	if host == "localhost" {
		return root{host: loopback, loopback: true}, nil
	}
	odd := func(c byte) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '.' && c != '-' && c != '_'
	}
	if host == "" || len(host) > 255 || slices.ContainsFunc([]byte(host), odd) {
		return root{}, fmt.Errorf("%s is %.80q, which is neither an IP address nor a host name", what, host)
	}
	return root{host: host}, nil
}

// places gives where the root may be, as seen with host in place of its own.
func (r root) places(host, jobID string) []string {
	ports := []int{r.port}
	if r.port == 0 {
		ports = wireup.Ports(jobID)
	}
	var places []string
	for _, port := range ports {
		places = append(places, net.JoinHostPort(host, strconv.Itoa(port)))
	}
	return places
}

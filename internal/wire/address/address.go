// Package address reads and writes node addresses, and chooses the interfaces that go in one.
package address

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/sennit-go/sennit/internal/wire"
)

// MostCandidates is how many places one address may list.
const MostCandidates = 32

const mostHostBytes = 255

// Scheme may come before an address, as it does in those that Dask prints.
const Scheme = "sennit://"

// Address says where to find a node: "identity@host:port,host:port", or a plain "host:port".
type Address struct {
	ID         wire.ID // zero for a plain address
	Candidates []string
}

func (a Address) String() string {
	list := strings.Join(a.Candidates, ",")
	if a.ID == (wire.ID{}) {
		return list
	}
	id, _ := a.ID.MarshalText() // never fails
	return string(id) + "@" + list
}

// Parse reads an address. One with an identity and no candidates is a node that only dials.
func Parse(text string) (Address, error) {
	var a Address
	text = strings.TrimPrefix(text, Scheme)
	if scheme, _, found := strings.Cut(text, "://"); found {
		return Address{}, fmt.Errorf("%.80q has the scheme %.20q, but an address has %q or none", text, scheme+"://", Scheme)
	}
	if id, list, found := strings.Cut(text, "@"); found {
		if err := a.ID.UnmarshalText([]byte(id)); err != nil {
			return Address{}, err
		}
		if a.ID == (wire.ID{}) {
			return Address{}, errors.New("a node identity is not all zeros")
		}
		if text = list; text == "" {
			return a, nil
		}
	}
	if strings.Count(text, ",") >= MostCandidates {
		return Address{}, fmt.Errorf("an address lists at most %d places", MostCandidates)
	}
	a.Candidates = strings.Split(text, ",")
	for _, candidate := range a.Candidates {
		if _, _, err := Split(candidate); err != nil {
			return Address{}, err
		}
	}
	return a, nil
}

// Split checks a "host:port" that is to be dialled, and gives its parts.
func Split(candidate string) (host string, port uint16, err error) {
	host, portText, err := net.SplitHostPort(candidate)
	if err != nil {
		return "", 0, fmt.Errorf("%.80q is not host:port (an IPv6 host goes in brackets)", candidate)
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || number == 0 {
		return "", 0, fmt.Errorf("%.80q has no port from 1 to 65535", candidate)
	}
	return host, uint16(number), CheckHost(host)
}

// CheckHost refuses what is neither an IP address nor a host name.
func CheckHost(host string) error {
	name := host
	if ip, err := netip.ParseAddr(host); err == nil {
		name = ip.Zone()
	}
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(".-_", r)
	}
	if len(host) > mostHostBytes || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("%.80q is neither an IP address nor a host name", host)
	}
	return nil
}

package bootstrap

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/internal/wire/address"
)

const loopback = "127.0.0.1"

// A root is where the wire-up takes place: a node that somebody else runs, or a host where rank 0 runs one.
type root struct {
	addr     string // a node's full address
	host     string
	port     int  // 0 for those that the job's identity gives
	loopback bool // only this host can reach it
}

// parseRoot reads a host, a "host:port" or a node's address. what names it in an error.
func parseRoot(what, text string) (root, error) {
	if r, err := hostRoot(what, text); err == nil {
		return r, nil
	}
	bad := fmt.Errorf("%s is %.80q, but accepts a host, host:port, or a node's address", what, text)
	parsed, err := address.Parse(text)
	hasID := strings.Contains(text, "@")
	if err != nil || len(parsed.Candidates) == 0 || len(parsed.Candidates) > 1 && !hasID {
		return root{}, bad
	}
	r, allLoopback := root{}, true
	for _, endpoint := range parsed.Candidates {
		host, port, _ := address.Split(endpoint) // Parse has checked it
		if r, err = hostRoot(what, host); err != nil {
			return root{}, bad
		}
		r.port, allLoopback = int(port), allLoopback && r.loopback
	}
	if hasID {
		return root{addr: text, loopback: allLoopback}, nil
	}
	return r, nil
}

// hostRoot does not resolve the name, because a host's own name often resolves to loopback on that host.
func hostRoot(what, host string) (root, error) {
	if ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")); err == nil {
		return root{host: ip.String(), loopback: ip.IsLoopback()}, nil
	}
	if host == "localhost" {
		return root{host: loopback, loopback: true}, nil
	}
	if host == "" || address.CheckHost(host) != nil {
		return root{}, fmt.Errorf("%s is %.80q, which is neither an IP address nor a host name", what, host)
	}
	return root{host: host}, nil
}

// endpoints pairs host with each port that the root may have.
func (r root) endpoints(host, jobID string) []string {
	ports := []int{r.port}
	if r.port == 0 {
		ports = wireup.Ports(jobID)
	}
	var endpoints []string
	for _, port := range ports {
		endpoints = append(endpoints, net.JoinHostPort(host, strconv.Itoa(port)))
	}
	return endpoints
}

package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/wire/address"
)

const resolveTime = 30 * time.Second

func (m *Mesh) listen(at string) error {
	ip, port, err := m.parseListen(at)
	var bound tcp.Listener
	if err == nil {
		bound, err = m.bind(ip, port)
	}
	if err == nil {
		m.listeners = append(m.listeners, tcpListener{bound})
		err = m.chooseCandidates(ip, bound.Addr().Port())
	}
	if err != nil {
		return fmt.Errorf("listening on %q: %w", at, err)
	}
	if m.noShm != "" {
		return nil
	}
	switch l, err := m.shm.Listen(m.local.ID); {
	case err == nil:
		m.listeners, m.local.Shm = append(m.listeners, shmListener{l}), true
	case !m.settings.TCP || sys.OutOfDescriptors(err):
		return err
	default:
		m.log.Warn("accepting no shared memory", "error", err)
	}
	return nil
}

func (m *Mesh) parseListen(at string) (ip netip.Addr, port uint16, err error) {
	host, portText, err := net.SplitHostPort(at)
	number, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return ip, 0, errors.New(`Config.Listen accepts "host:port", where host may be empty and port may be 0`)
	}
	if host != "" {
		ctx, cancel := context.WithTimeout(context.Background(), resolveTime)
		defer cancel()
		ips, err := m.resolve(ctx, host)
		if err != nil {
			return ip, 0, err
		}
		ip = ips[max(0, slices.IndexFunc(ips, netip.Addr.Is4))]
	}
	return ip, uint16(number), nil
}

// resolve gives at least one address.
func (m *Mesh) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip.Unmap()}, nil
	}
	ips, err := m.network.Resolve(ctx, host)
	if err == nil && len(ips) == 0 {
		err = fmt.Errorf("host %q has no address", host)
	}
	for i := range ips {
		ips[i] = ips[i].Unmap()
	}
	return ips[:min(len(ips), address.MostCandidates)], err
}

func (m *Mesh) bind(ip netip.Addr, port uint16) (l tcp.Listener, err error) {
	least, most := int(m.settings.LeastPort), int(m.settings.MostPort)
	if port != 0 || least == 0 {
		return m.network.Listen(ip, port)
	}
	// Nodes that start together begin at different places.
	count, start := most-least+1, int(m.local.ID[0])<<8|int(m.local.ID[1])
	for i := range count {
		if l, err = m.network.Listen(ip, uint16(least+(start+i)%count)); !errors.Is(err, syscall.EADDRINUSE) {
			return l, err
		}
	}
	return nil, fmt.Errorf("no port from %d to %d (SENNIT_PORTS) is free: %w", least, most, err)
}

// chooseCandidates lists the advertised places, then the listener's own.
func (m *Mesh) chooseCandidates(bound netip.Addr, port uint16) error {
	var list []string
	for _, place := range m.settings.Advertise {
		if host, bare := strings.CutSuffix(place, ":0"); bare {
			place = fmt.Sprintf("%s:%d", host, port)
		}
		list = append(list, place)
	}
	if bound.IsValid() && !bound.IsUnspecified() {
		list = append(list, netip.AddrPortFrom(bound.WithZone(""), port).String())
	} else {
		locals, err := m.network.Locals()
		if err != nil {
			return err
		}
		locals = slices.DeleteFunc(locals, func(l address.Local) bool { return bound.Is4() && !l.IP.Is4() })
		for _, l := range address.Choose(locals, m.settings.Interfaces) {
			list = append(list, netip.AddrPortFrom(l.IP, port).String())
		}
		if len(list) == 0 && (m.settings.TCP && len(locals) > 0 || !m.settings.Interfaces.Empty()) {
			return fmt.Errorf("SENNIT_INTERFACES selects none of this host's addresses, which are %v", locals)
		}
	}
	if len(list) == 0 { // no interface is up, but shared memory needs none
		list = append(list, fmt.Sprintf("127.0.0.1:%d", port))
	}
	m.addr.Candidates = list[:min(len(list), address.MostCandidates)]
	return nil
}

// HostPort gives the one place that is most likely to reach the listener from another host.
func (m *Mesh) HostPort() string {
	for _, place := range m.addr.Candidates {
		if at, err := netip.ParseAddrPort(place); err != nil || !at.Addr().IsLoopback() || len(m.settings.Advertise) > 0 {
			return place
		}
	}
	if len(m.listeners) == 0 {
		return ""
	}
	return m.addr.Candidates[0]
}

func (m *Mesh) closeListeners() {
	for _, l := range m.listeners {
		_ = l.Close() // nothing is written to a listener
	}
}

func (m *Mesh) acceptLoop(l listener) {
	for failures := 0; ; {
		in, err := l.accept()
		if err == nil {
			failures = 0
			v := m.enterBacklog(in.conn())
			m.running.Go(func() { m.admit(in, v) })
			continue
		}
		if m.ctx.Err() != nil {
			return
		}
		m.Lock()
		freed := sys.OutOfDescriptors(err) && m.backlog.freeDescriptor()
		m.Unlock()
		if freed {
			continue
		}
		if failures == 0 {
			m.log.Error("cannot accept connections", "error", err)
		}
		// No event says that a descriptor has been freed.
		failures++
		if !m.network.Sleep(m.ctx, backoff(5*time.Millisecond, failures, 200*time.Millisecond)) {
			return
		}
	}
}

// backoff doubles first for each failure after the first, up to most.
func backoff(first time.Duration, failures int, most time.Duration) time.Duration {
	if failures == 0 {
		return 0
	}
	return min(first<<min(failures-1, 20), most)
}

package address

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// Local is one address of an interface that is up.
type Local struct {
	Interface string
	IP        netip.Addr // with no zone
}

// Filter selects interfaces. The zero Filter selects all.
type Filter struct{ include, exclude []rule }

type rule struct {
	glob   string
	prefix netip.Prefix
}

// ParseFilter reads a list of names, globs, IP addresses and CIDR ranges, separated by commas. An
// entry that starts with "^" or "!" excludes. With no other kind of entry, the rest is included.
func ParseFilter(text string) (Filter, error) {
	var f Filter
	if strings.TrimSpace(text) == "" {
		return f, nil
	}
	for entry := range strings.SplitSeq(text, ",") {
		entry = strings.TrimSpace(entry)
		list := &f.include
		if strings.HasPrefix(entry, "^") || strings.HasPrefix(entry, "!") {
			list, entry = &f.exclude, entry[1:]
		}
		r, err := parseRule(entry)
		if err != nil {
			return Filter{}, err
		}
		*list = append(*list, r)
	}
	return f, nil
}

func parseRule(entry string) (rule, error) {
	if ip, err := netip.ParseAddr(entry); err == nil {
		return rule{prefix: netip.PrefixFrom(ip, ip.BitLen())}, nil
	}
	if strings.Contains(entry, "/") {
		prefix, err := netip.ParsePrefix(entry)
		if err != nil {
			return rule{}, fmt.Errorf("%q is not a CIDR range", entry)
		}
		return rule{prefix: prefix.Masked()}, nil
	}
	if _, err := path.Match(entry, ""); err != nil || entry == "" || strings.ContainsAny(entry, " \t") {
		return rule{}, fmt.Errorf("%q is not an interface name or a glob", entry)
	}
	return rule{glob: entry}, nil
}

func (r rule) matches(l Local) bool {
	if r.glob == "" {
		return r.prefix.Contains(l.IP)
	}
	matched, _ := path.Match(r.glob, l.Interface) // checked by parseRule
	return matched
}

// Empty reports whether f selects everything.
func (f Filter) Empty() bool { return f.include == nil && f.exclude == nil }

// Allows reports whether f selects l.
func (f Filter) Allows(l Local) bool {
	matches := func(r rule) bool { return r.matches(l) }
	return !slices.ContainsFunc(f.exclude, matches) && (f.include == nil || slices.ContainsFunc(f.include, matches))
}

// Choose gives the addresses to offer peers, the most promising first. Link-local ones are offered
// only when nothing else would reach another host.
func Choose(locals []Local, f Filter) []Local {
	chosen := slices.DeleteFunc(slices.Clone(locals), func(l Local) bool { return !f.Allows(l) })
	slices.SortStableFunc(chosen, func(a, b Local) int { return cmp.Compare(priority(a), priority(b)) })
	if slices.ContainsFunc(chosen, func(l Local) bool { return priority(l) == ordinary || priority(l) == ordinary+1 }) {
		chosen = slices.DeleteFunc(chosen, func(l Local) bool { return l.IP.IsLinkLocalUnicast() })
	}
	if len(chosen) > 1 && priority(chosen[0]) == loopback && priority(chosen[1]) == loopback+1 {
		chosen = slices.Delete(chosen, 1, 2) // one loopback address is enough
	}
	return chosen
}

// Each priority is for IPv4, and the one after it for IPv6. Loopback leads because it fails at once
// from any other host.
const (
	loopback = 2 * iota
	ordinary
	bridge
	linkLocal
)

func priority(l Local) int {
	kind := ordinary
	isPrefix := func(prefix string) bool { return strings.HasPrefix(l.Interface, prefix) }
	switch {
	case l.IP.IsLoopback():
		kind = loopback
	case l.IP.IsLinkLocalUnicast():
		kind = linkLocal
	case slices.ContainsFunc([]string{"docker", "br-", "virbr", "cni", "podman", "lxcbr", "lxdbr"}, isPrefix):
		kind = bridge
	}
	if l.IP.Is6() {
		return kind + 1
	}
	return kind
}

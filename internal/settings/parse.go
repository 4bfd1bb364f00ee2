package settings

import (
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/wire/address"
	"github.com/sennit-go/sennit/link"
)

func (s *Settings) parseTransports(text string) error {
	registered := link.Registered()
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		switch name = strings.TrimSpace(name); {
		case name == "shm":
			s.Shm = true
		case name == "tcp":
			s.TCP = true
		case name == "rdma":
			s.RDMA, s.TCP = RDMANamed, true
		case registered[name] == nil:
			return errNotAccepted
		case !slices.ContainsFunc(s.Links, func(l Link) bool { return l.Name == name }):
			s.Links, s.TCP = append(s.Links, Link{name, registered[name]}), true
		}
	}
	if len(s.Links) > mostLinks {
		return fmt.Errorf("at most %d besides shm, tcp and rdma", mostLinks)
	}
	return nil
}

func acceptedTransports() string {
	names := append([]string{"shm", "tcp", "rdma"}, slices.Sorted(maps.Keys(link.Registered()))...)
	return strings.Join(names, ", ") + ", or several with commas between"
}

func (s *Settings) parseInterfaces(text string) (err error) {
	s.Interfaces, err = address.ParseFilter(text)
	return err
}

// choiceInto parses one of choices, in either case.
func choiceInto[T ~string](into *T, choices ...T) func(string) error {
	return func(text string) error {
		*into = T(strings.ToLower(text))
		return oneOf(*into, choices...)
	}
}

func (s *Settings) parsePorts(text string) error {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	least, leastErr := strconv.ParseUint(strings.TrimSpace(first), 10, 16)
	most, mostErr := strconv.ParseUint(strings.TrimSpace(last), 10, 16)
	if leastErr != nil || mostErr != nil || least == 0 || most < least {
		return errNotAccepted
	}
	s.LeastPort, s.MostPort = uint16(least), uint16(most)
	return nil
}

func (s *Settings) parseAdvertise(text string) error {
	for entry := range strings.SplitSeq(text, ",") {
		entry = strings.TrimSpace(entry)
		if host := strings.Trim(entry, "[]"); host != "" && address.CheckHost(host) == nil {
			entry = net.JoinHostPort(host, "0")
		} else if host, _, err := address.Split(entry); err != nil {
			return err
		} else if host == "" {
			return errNotAccepted
		}
		s.Advertise = append(s.Advertise, entry)
	}
	if len(s.Advertise) > address.MostCandidates {
		return fmt.Errorf("at most %d", address.MostCandidates)
	}
	return nil
}

func (s *Settings) parseBuffer(text string) (err error) {
	if s.BufferBytes, err = ParseBytes(text); err != nil || s.BufferBytes < LeastBufferBytes {
		return errNotAccepted
	}
	return nil
}

func (s *Settings) parsePool(text string) (err error) {
	if text == "auto" {
		s.PoolBytes = memory.Total() / 2
	} else if s.PoolBytes, err = ParseBytes(text); err != nil || s.PoolBytes < 1<<20 {
		return errNotAccepted
	}
	return nil
}

// ParseBytes reads a size such as 4096, 64KiB or 1G. K, M and G are powers of 1024 however they
// are spelt.
func ParseBytes(text string) (int, error) {
	number := strings.TrimRight(text, "BbiKkMmGg ")
	unit := strings.ToLower(strings.TrimSpace(text[len(number):]))
	shift, known := map[string]int{
		"": 0, "b": 0, "k": 10, "kb": 10, "kib": 10, "m": 20, "mb": 20, "mib": 20, "g": 30, "gb": 30, "gib": 30,
	}[unit]
	n, err := strconv.Atoi(strings.TrimSpace(number))
	if !known || err != nil || n < 0 || n > (math.MaxInt/8)>>shift {
		return 0, fmt.Errorf("%q is not a size such as 4096, 64KiB or 1GiB", text)
	}
	return n << shift, nil
}

func durationInto(into *time.Duration, least time.Duration) func(string) error {
	return func(text string) (err error) {
		if *into, err = time.ParseDuration(text); err != nil || *into < least {
			return errNotAccepted
		}
		return nil
	}
}

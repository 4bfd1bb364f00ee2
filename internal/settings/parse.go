package settings

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/progress"
	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire/address"
)

func (s *Settings) parseTransports(text string) error {
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		name = strings.TrimSpace(name)
		if err := oneOf(name, "shm", "tcp"); err != nil {
			return err
		}
		s.Shm, s.TCP = s.Shm || name == "shm", s.TCP || name == "tcp"
	}
	return nil
}

func (s *Settings) parseInterfaces(text string) (err error) {
	s.Interfaces, err = address.ParseFilter(text)
	return err
}

func (s *Settings) parseProgress(text string) error {
	modes := []string{progress.Adaptive: "adaptive", progress.Block: "block", progress.Poll: "poll"}
	text = strings.ToLower(text)
	s.Progress = progress.Mode(slices.Index(modes, text))
	return oneOf(text, modes...)
}

func (s *Settings) parseEncrypt(text string) error {
	choices := []string{handshake.Auto: "auto", handshake.Always: "always", handshake.Never: "never"}
	text = strings.ToLower(text)
	s.Encrypt = handshake.Encryption(slices.Index(choices, text))
	return oneOf(text, choices...)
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
	if s.BufferBytes, err = ParseBytes(text); err != nil || s.BufferBytes < proto.LeastBufferBytes {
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

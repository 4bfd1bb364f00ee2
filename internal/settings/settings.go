// Package settings resolves a node's settings: from its Config, else the environment, else a default.
package settings

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sennit-go/sennit/internal/wire/address"
	"github.com/sennit-go/sennit/link"
)

// Given has the fields of sennit.Config, which converts to it. Listen and Logger have no variable.
type Given struct {
	Listen, Transports, Interfaces, Ports, Advertise, Progress string
	BufferBytes, PoolBytes                                     int
	LostAfter, StallLimit                                      time.Duration
	Secret                                                     string
	NoAuth                                                     bool
	Encrypt                                                    string
	TLS                                                        *tls.Config
	Logger                                                     *slog.Logger
}

// LeastBufferBytes is the smallest SENNIT_BUFFER.
const LeastBufferBytes = 1 << 20

// mostLinks keeps the offers within one handshake message.
const mostLinks = 8

// Link is a registered link that SENNIT_TRANSPORTS names. It is set up over TCP, so it implies that.
type Link struct {
	Name string
	link.Connector
}

// Progress is a value of SENNIT_PROGRESS.
type Progress string

// The ways to wait.
const (
	ProgressAdaptive Progress = "adaptive"
	ProgressBlock    Progress = "block"
	ProgressPoll     Progress = "poll"
)

// Encryption is a value of SENNIT_ENCRYPT.
type Encryption string

// Which TCP links a node encrypts.
const (
	EncryptAuto   Encryption = "auto" // all but those that are proved to be loopback
	EncryptAlways Encryption = "always"
	EncryptNever  Encryption = "never"
)

// RDMAUse says whether a node may use RDMA, which is not encrypted.
type RDMAUse uint8

// The ways to come by RDMA.
const (
	RDMAOff     RDMAUse = iota
	RDMAAllowed         // SENNIT_ENCRYPT is never, and SENNIT_TRANSPORTS is not set
	RDMANamed           // by SENNIT_TRANSPORTS
)

// Settings are ready to use.
type Settings struct {
	Shm, TCP              bool
	RDMA                  RDMAUse
	Links                 []Link // in the order named
	Interfaces            address.Filter
	Progress              Progress
	LeastPort, MostPort   uint16
	Advertise             []string // "host:port", where a port of 0 stands for the listener's
	Secret                []byte   // nil for no authentication
	LostAfter, StallLimit time.Duration
	BufferBytes           int
	PoolBytes             int
	TLS                   *tls.Config
	Encrypt               Encryption

	// Origins says where each came from, in a form that is safe to show.
	Origins []Origin
}

// Origin is one setting and its source: "config", "environment", "default" or a file.
type Origin struct {
	Variable string `json:"variable"`
	Value    string `json:"value"`
	Source   string `json:"source"`
}

type setting struct {
	variable, field  string
	given, otherwise string
	accepts          string
	parse            func(string) error
}

// Resolve checks every setting. An error names the setting and says what it accepts.
func Resolve(g Given) (*Settings, error) {
	s := new(Settings)
	var auth bool
	table := []setting{
		{"SENNIT_TRANSPORTS", "Transports", g.Transports, "shm,tcp", acceptedTransports(), s.parseTransports},
		{"SENNIT_INTERFACES", "Interfaces", g.Interfaces, "", "names, globs and CIDR ranges with commas between; ^ before one excludes it", s.parseInterfaces},
		{"SENNIT_PROGRESS", "Progress", g.Progress, "adaptive", "adaptive, block or poll", choiceInto(&s.Progress, ProgressAdaptive, ProgressBlock, ProgressPoll)},
		{"SENNIT_PORTS", "Ports", g.Ports, "", "a port, or a range such as 7000-7099", s.parsePorts},
		{"SENNIT_ADVERTISE", "Advertise", g.Advertise, "", "host or host:port, or several with commas between", s.parseAdvertise},
		{"SENNIT_BUFFER", "BufferBytes", ifSet(g.BufferBytes != 0, strconv.Itoa(g.BufferBytes)), "256MiB", "a size from 1MiB up, such as 256MiB", s.parseBuffer},
		{"SENNIT_POOL", "PoolBytes", ifSet(g.PoolBytes != 0, strconv.Itoa(g.PoolBytes)), "auto", "auto, or a size from 1MiB up, such as 8GiB", s.parsePool},
		{"SENNIT_LOST_AFTER", "LostAfter", ifSet(g.LostAfter != 0, g.LostAfter.String()), "30s", "a positive duration, such as 30s or 5m", durationInto(&s.LostAfter, 1)},
		{"SENNIT_STALL_LIMIT", "StallLimit", ifSet(g.StallLimit != 0, g.StallLimit.String()), "0", "a duration such as 10m, or 0 for no limit", durationInto(&s.StallLimit, 0)},
		{"SENNIT_ENCRYPT", "Encrypt", g.Encrypt, "auto", "auto, always or never", choiceInto(&s.Encrypt, EncryptAuto, EncryptAlways, EncryptNever)},
		{"SENNIT_AUTH", "NoAuth", ifSet(g.NoAuth, "none") + ifSet(g.Secret != "" && !g.NoAuth, "secret"), "secret", "secret or none", func(text string) error {
			auth = text == "secret"
			return oneOf(text, "secret", "none")
		}},
	}
	for _, each := range table {
		if err := s.resolve(each); err != nil {
			return nil, err
		}
	}
	if transports := s.Origins[0]; s.Encrypt == EncryptNever && transports.Source == "default" {
		s.RDMA = RDMAAllowed
	} else if s.Encrypt == EncryptAlways && s.RDMA == RDMANamed {
		return nil, errors.New("SENNIT_ENCRYPT (or Config.Encrypt) is always, and SENNIT_TRANSPORTS (or Config.Transports) names rdma, which cannot be encrypted: leave out one or the other")
	}
	if g.NoAuth && g.Secret != "" {
		return nil, errors.New("Config.NoAuth and Config.Secret cannot both be set")
	}
	if auth {
		if err := s.resolveSecret(g.Secret); err != nil {
			return nil, err
		}
	}
	if err := s.resolveTLS(g.TLS); err != nil {
		return nil, err
	}
	if s.TLS != nil && s.Encrypt == EncryptNever {
		return nil, errors.New("SENNIT_ENCRYPT (or Config.Encrypt) is never, and TLS certificates are set: leave out one or the other")
	}
	return s, nil
}

func ifSet(set bool, text string) string {
	if set {
		return text
	}
	return ""
}

func (s *Settings) resolve(each setting) error {
	text, source, name := each.given, "config", "Config."+each.field+" (like "+each.variable+")"
	if text == "" {
		text, source, name = strings.TrimSpace(os.Getenv(each.variable)), "environment", each.variable
	}
	if text == "" {
		text, source = each.otherwise, "default"
	}
	s.Origins = append(s.Origins, Origin{each.variable, text, source})
	if text == "" {
		return nil
	}
	if err := each.parse(text); errors.Is(err, errNotAccepted) {
		return fmt.Errorf("%s is %q, but accepts %s", name, text, each.accepts)
	} else if err != nil {
		return fmt.Errorf("%s is %q, but accepts %s: %w", name, text, each.accepts, err)
	}
	return nil
}

var errNotAccepted = errors.New("not accepted")

func oneOf[T ~string](text T, choices ...T) error {
	if !slices.Contains(choices, text) {
		return errNotAccepted
	}
	return nil
}

package wire

import (
	"encoding/hex"
	"fmt"
)

// ID is a node's random identity. The zero ID means "not known".
type ID [16]byte

// String gives the first eight hex digits, which is enough to tell nodes apart in a log.
func (id ID) String() string { return hex.EncodeToString(id[:4]) }

// MarshalText gives all 32 hex digits.
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) != 2*len(id) {
		return fmt.Errorf("a node identity has %d hex digits, not %d", 2*len(id), len(text))
	}
	if _, err := hex.Decode(id[:], text); err != nil {
		return fmt.Errorf("a node identity is hexadecimal: %w", err)
	}
	return nil
}

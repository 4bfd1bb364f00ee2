package wire

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"
)

func TestHeaderLayout(t *testing.T) {
	h := Header{Kind: Data, Flags: Receipt, Len: 0x030201, Seq: 4, Space: 5, Tag: 6 << 56}
	const want = "1001000001020300" + "0400000000000000" + "0500000000000000" + "0000000000000006"
	if got := hex.EncodeToString(h.Append(nil)); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestParseChecksTheShape(t *testing.T) {
	for h, valid := range map[Header]bool{
		{}:                                    false,
		{Kind: End}:                           true,
		{Kind: LastKind + 1}:                  false,
		{Kind: Eager}:                         true,
		{Kind: Eager, Len: MaxEagerBytes}:     true,
		{Kind: Eager, Len: MaxEagerBytes + 1}: false,
		{Kind: Eager, Flags: 1}:               false,
		{Kind: Data}:                          false,
		{Kind: Data, Len: MaxDataBytes}:       true,
		{Kind: Data, Len: MaxDataBytes + 1}:   false,
		{Kind: Announce, Len: 7}:              false,
		{Kind: Credit, Len: 16, Flags: Dry}:   true,
		{Kind: Credit, Len: 16, Flags: 32}:    false,
		{Kind: Bye, Len: 1}:                   false,
	} {
		if err := new(Header).Parse(h.Append(nil)); (err == nil) != valid {
			t.Errorf("%+v: got %v, want valid: %v", h, err, valid)
		}
	}
}

func FuzzHeader(f *testing.F) {
	for kind := range End + 2 {
		f.Add((&Header{Kind: kind, Len: 16, Seq: 1, Space: 2, Tag: 3}).Append(nil))
	}
	f.Add([]byte{byte(Eager), 0, 1})
	f.Fuzz(func(t *testing.T, input []byte) {
		b := make([]byte, HeaderBytes)
		copy(b, input)
		var h Header
		if h.Parse(b) == nil && (h.Len > MaxDataBytes || !bytes.Equal(h.Append(nil), b)) {
			t.Fatalf("% x was accepted as %+v", b, h)
		}
	})
}

func TestIDText(t *testing.T) {
	id, back := ID{0xab, 1, 2, 3, 15: 9}, ID{}
	text, _ := id.MarshalText()
	if err := back.UnmarshalText(text); err != nil || back != id || id.String() != "ab010203" {
		t.Fatalf("%v gave %s, then %v and %v", id, text, back, err)
	}
	for _, bad := range []string{"", "ab", strings.Repeat("g", 32), strings.Repeat("a", 34)} {
		if back.UnmarshalText([]byte(bad)) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

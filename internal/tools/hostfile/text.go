package hostfile

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strings"
	"unicode/utf16"
)

// The last three are invisible: byte-order marks, also those of joined files, zero-width spaces
// and DOS's end of file.
var plain = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u200b", "", "\x1a", "")

// decode gives a file's text, whichever editor or shell saved it.
func decode(data []byte) string {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	}
	if order == nil || len(data)%2 != 0 {
		return plain.Replace(string(data))
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return plain.Replace(string(utf16.Decode(units)))
}

var spacedSign = regexp.MustCompile(` ?([=,]) ?| (:) |(:) (\d+)\b`)

// splitWords splits a line at white space, other than that around a sign, as in "slots = 2".
func splitWords(line string) []string {
	line = strings.Join(strings.Fields(line), " ")
	return strings.Fields(spacedSign.ReplaceAllString(line, "$1$2$3$4"))
}

// splitItems splits a list at the commas outside brackets, and drops what is empty.
func splitItems(list string) (items []string) {
	start, inside := 0, false
	for i, c := range list + "," {
		switch {
		case c == '[' || c == ']':
			inside = c == '['
		case c == ',' && (!inside || i == len(list)):
			if item := strings.TrimSpace(list[start:i]); item != "" {
				items = append(items, item)
			}
			start = i + 1
		}
	}
	return items
}

// Package golden reads the files that pin what releases must agree on, such as wire formats.
//
// An entry is a name at the margin, and the indented lines under it. A line that starts with # is a
// comment. Nothing here writes a file: a test that fails has found a break, or else a new entry is
// due, which is added by hand.
package golden

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// File is a set of entries.
type File struct {
	// Names are in the file's order.
	Names []string

	t       testing.TB
	entries map[string][]string
	used    map[string]bool
}

// Open reads testdata/NAME.golden. The test fails if it leaves an entry unused.
func Open(t testing.TB, name string) *File {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".golden"))
	if err != nil {
		t.Fatal(err)
	}
	f := &File{t: t, entries: map[string][]string{}, used: map[string]bool{}}
	for line := range strings.Lines(string(text)) {
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "" || trimmed[0] == '#':
		case line[0] != '\t':
			if _, taken := f.entries[trimmed]; taken {
				t.Fatalf("two golden entries are called %q", trimmed)
			}
			f.Names, f.entries[trimmed] = append(f.Names, trimmed), nil
		default:
			last := f.Names[len(f.Names)-1]
			f.entries[last] = append(f.entries[last], trimmed)
		}
	}
	t.Cleanup(func() {
		for _, name := range f.Names {
			if !f.used[name] && !t.Failed() {
				t.Errorf("nothing checks the golden entry %q", name)
			}
		}
	})
	return f
}

// Lines gives an entry.
func (f *File) Lines(name string) []string {
	f.t.Helper()
	lines, found := f.entries[name]
	if !found {
		f.t.Fatalf("there is no golden entry %q", name)
	}
	f.used[name] = true
	return lines
}

// Text gives an entry's lines, joined with nothing between.
func (f *File) Text(name string) string {
	f.t.Helper()
	return strings.Join(f.Lines(name), "")
}

// Bytes gives an entry that is in hex.
func (f *File) Bytes(name string) []byte {
	f.t.Helper()
	return Hex(f.t, f.Text(name))
}

// Want checks what was produced against an entry, by the rule of [Matches].
func (f *File) Want(name, got string) {
	f.t.Helper()
	if !Matches(f.Text(name), got) {
		f.t.Errorf("%s has changed. It was:\n%s\nand is:\n%s", name, strings.Join(f.Lines(name), "\n"), got)
	}
}

// WantBytes is Want for an entry in hex.
func (f *File) WantBytes(name string, got []byte) {
	f.t.Helper()
	f.Want(name, hex.EncodeToString(got))
}

// WantJSON checks that value encodes as the entry, and that the entry decodes as value.
func (f *File) WantJSON(name string, value any) {
	f.t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		f.t.Fatal(err)
	}
	f.Want(name, string(text))
	parsed := reflect.New(reflect.TypeOf(value))
	if err := json.Unmarshal([]byte(f.Text(name)), parsed.Interface()); err != nil || !reflect.DeepEqual(parsed.Elem().Interface(), value) {
		f.t.Errorf("%s parses as %+v, with error %v; want %+v", name, parsed.Elem(), err, value)
	}
}

// Matches compares two texts, apart from their white space. A ? in pinned stands for any one byte.
func Matches(pinned, got string) bool {
	pinned, got = squeeze(pinned), squeeze(got)
	if len(pinned) != len(got) {
		return false
	}
	for i := range len(pinned) {
		if pinned[i] != '?' && pinned[i] != got[i] {
			return false
		}
	}
	return true
}

// Hex decodes hex digits, which may have white space between.
func Hex(t testing.TB, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(squeeze(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return b
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

package hostfile

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const commented = "# café\r\nnorth slots=3 # fast\r\nsouth:2"

var notepadUTF16 = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)

func saved(t *testing.T, as encoding.Encoding, text string) string {
	data, err := as.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestUsualEncodingsAgree(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":                  commented,
		"UTF-8 with a mark":      saved(t, unicode.UTF8BOM, commented),
		"UTF-16":                 saved(t, notepadUTF16, commented),
		"big-endian UTF-16":      saved(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), commented),
		"Windows-1252 in a note": saved(t, charmap.Windows1252, commented),
		"two files joined":       saved(t, notepadUTF16, "north:3\r\n") + saved(t, notepadUTF16, "south:2\r\n"),
	} {
		if hosts, err := parse("f", []byte(data)); err != nil || describe(hosts) != "north 3/0, south 2/0" {
			t.Errorf("%s gave %q, %v", name, describe(hosts), err)
		}
	}
}

func TestOtherEncodingsAreNamedAsTheCause(t *testing.T) {
	unmarked := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	for name, c := range map[string]struct{ data, where string }{
		"UTF-16 with no mark":      {saved(t, unmarked, commented), "f, line 1: "},
		"UTF-16 appended to UTF-8": {"north\n" + saved(t, unmarked, "south\r\n"), "f, line 2: "},
		"UTF-16 cut short":         {strings.TrimSuffix(saved(t, notepadUTF16, commented+"0"), "\x00"), "f, line 3: "},
		"UTF-32":                   {saved(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), commented), "f, line 1: "},
		"Windows-1252":             {saved(t, charmap.Windows1252, "north\nsouth\u00a0slots=2"), "f, line 2: "},
	} {
		if hosts, err := parse("f", []byte(c.data)); !errors.Is(err, errEncoding) || !strings.HasPrefix(err.Error(), c.where) {
			t.Errorf("%s gave %q, %v", name, describe(hosts), err)
		}
	}
}

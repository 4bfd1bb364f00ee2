package call

import (
	"bytes"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func FuzzMessage(f *testing.F) {
	f.Add([]byte{})
	f.Add(append(appendHeader(nil, time.Second, "name"), "data"...))
	f.Add(appendHeader(nil, -1, "name"))
	f.Add([]byte("\x01\x1b[2J\xff\u202e\ufffd"))
	f.Fuzz(func(t *testing.T, message []byte) {
		if r, ok := parseRequest(message); ok {
			again := append(appendHeader(nil, r.timeout, string(r.name)), r.data...)
			if !bytes.Equal(again, message) || r.timeout < 0 || checkName(string(r.name)) != nil {
				t.Errorf("it was read as the request %+v", r)
			}
		}
		status, data := parseReply(message)
		if status != statusMalformed && !bytes.Equal(append([]byte{byte(status)}, data...), message) {
			t.Errorf("it was read as the reply %d %q", status, data)
		}
		if (statusErrors[status] == nil) != (status == statusOK) {
			t.Errorf("status %d has the error %v", status, statusErrors[status])
		}
		text := printable(data)
		if len(text) > 4*maxTextBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Errorf("its text became %q", text)
		}
	})
}

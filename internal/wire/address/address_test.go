package address

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"unicode"
)

const id = "0102030405060708090a0b0c0d0e0f10"

var addresses = map[string]bool{
	"127.0.0.1:1":           true,
	"[fe80::1%eth0]:65535":  true,
	"node-7.cluster_a:7000": true,
	Scheme + "[::1]:8786":   true,
	Scheme + id + "@a:1":    true,
	":7000":                 true,
	id + "@":                true,
	id + "@a:1,[::1]:2":     true,
	id + "@a:1" + strings.Repeat(",a:1", MostCandidates-1): true,

	id + "@a:1" + strings.Repeat(",a:1", MostCandidates): false,
	strings.Repeat("0", 32) + "@a:1":                     false,
	strings.Repeat("a", 256) + ":1":                      false,
	"":                                                   false, "host": false, "a:0": false, "a:65536": false, "a:-1": false, "a:http": false, "::1:80": false,
	Scheme: false, Scheme + Scheme + "a:1": false, "tcp://a:1": false, "\x1b://a:1": false,
	"a:1,": false, "a b:1": false, "a\n:1": false, "[::1%\x1b]:1": false, "01@a:1": false, id + "@" + id + "@a:1": false,
}

func TestParse(t *testing.T) {
	for text, valid := range addresses {
		if a, err := Parse(text); (err == nil) != valid || valid && a.String() != strings.TrimPrefix(text, Scheme) {
			t.Errorf("%q: got %q and %v, want valid: %v", text, a, err, valid)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range addresses {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := Parse(text)
		if err != nil {
			if strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("the error has a control character: %q", err)
			}
			return
		}
		if again, err := Parse(a.String()); err != nil || !reflect.DeepEqual(again, a) {
			t.Fatalf("%q gave %v, then %v and %v", text, a, again, err)
		}
		if len(a.Candidates) > MostCandidates || strings.ContainsFunc(a.String(), func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Fatalf("%q was accepted", text)
		}
	})
}

func TestChoose(t *testing.T) {
	var locals []Local
	for _, each := range []string{"docker0 172.17.0.1", "eth0 fe80::1", "eth0 2001:db8::1", "eth0 10.0.0.1", "ib0 192.0.2.1", "lo ::1", "lo 127.0.0.1"} {
		name, ip, _ := strings.Cut(each, " ")
		locals = append(locals, Local{name, netip.MustParseAddr(ip)})
	}
	for filter, want := range map[string]string{
		"":                      "127.0.0.1 10.0.0.1 192.0.2.1 2001:db8::1 172.17.0.1",
		"eth*":                  "10.0.0.1 2001:db8::1",
		"^lo, !docker*":         "10.0.0.1 192.0.2.1 2001:db8::1",
		"10.9.9.9/8,192.0.2.1":  "10.0.0.1 192.0.2.1",
		"eth0,^10.0.0.0/8":      "2001:db8::1",
		"fe80::/10,docker0,::1": "::1 172.17.0.1 fe80::1",
		"wlan0":                 "",
	} {
		f, err := ParseFilter(filter)
		var got []string
		for _, l := range Choose(locals, f) {
			got = append(got, l.IP.String())
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q: got %v and %v, want %s", filter, got, err, want)
		}
	}
	for _, bad := range []string{",", "^", "eth[", "10.0.0.0/33", "eth0 eth1"} {
		if _, err := ParseFilter(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

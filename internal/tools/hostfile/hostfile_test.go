package hostfile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func describe(hosts []Host) string {
	var all []string
	for _, h := range hosts {
		all = append(all, fmt.Sprintf("%v %d/%d", h.Login, h.Slots, h.MaxSlots))
	}
	return strings.Join(all, ", ")
}

func TestFilesInEveryStyleAgree(t *testing.T) {
	for _, name := range []string{"notepad", "powershell", "scheduler", "synonyms"} {
		hosts, err := Read(filepath.Join("testdata", name+".txt"))
		if got := describe(hosts); err != nil || got != "north 3/0, south 2/0" {
			t.Errorf("%s gave %q, %v", name, got, err)
		}
	}
}

var accepted = map[string]string{
	"a":                              "a -1/0",
	"a\nb\na":                        "a 2/0, b -1/0",
	"a slots=2\na\na:4":              "a 7/0",
	"a:2\rb : 3\rc: 4":               "a 2/0, b 3/0, c 4/0",
	"a\u00a0slots=2":                 "a 2/0",
	"a max-slots=4":                  "a 4/4",
	"a slots=2 MAX_SLOTS=4":          "a 2/4",
	"a slots=0\nb:1":                 "a 0/0, b 1/0",
	"n[08-10]-ib:2":                  "n08-ib 2/0, n09-ib 2/0, n10-ib 2/0",
	"u@n[1,3], b slots=2":            "u@n1 2/0, u@n3 2/0, b 2/0",
	"a.x:1\na.y:1":                   "a.x 1/0, a.y 1/0",
	"10.0.0.[1-2]:3":                 "10.0.0.1 3/0, 10.0.0.2 3/0",
	"fd00::1:2":                      "fd00::1:2 -1/0",
	"[fd00::1]:2\nfe80::1%eth0":      "fd00::1 2/0, fe80::1%eth0 -1/0",
	"me@corp@fd00::1 port=22 cpu=1":  "me@corp@fd00::1 port=22 1/0",
	"a:1 port=1\na:1 port=2 user=me": "a port=1 1/0, me@a port=2 1/0",
}

func TestAccepted(t *testing.T) {
	for text, want := range accepted {
		if hosts, err := parse("f", []byte(text)); err != nil || describe(hosts) != want {
			t.Errorf("%q gave %q, %v; want %q", text, describe(hosts), err, want)
		}
	}
}

var refused = map[string]string{
	"b slots=four":           `slots is "four"`,
	"b slots=-1":             `slots is "-1"`,
	"b slots=":               `slots is ""`,
	"b slots=1e9":            `"1e9"`,
	"b:x":                    `after "b:" is "x"`,
	"b 4":                    `"4" is not key=value`,
	"b,4":                    `"4" is a number`,
	"b slot=4":               `"slot" is not a setting`,
	"b slots=1 cpu=2":        "slots is given twice",
	"b:2222 slots=2":         "port=N",
	"b slots=3 max_slots=2":  "more than max_slots=2",
	"a max_slots=1":          "more than its max_slots=1",
	"b port=70000":           `port is "70000"`,
	"slots=2":                `"slots=2" is not a host name`,
	"-v":                     `"-v" is not a host name`,
	"-l@b":                   `"-l" is not a user name`,
	"me@":                    `"" is not a host name`,
	"me@b user=you":          "has a user",
	"b$HOME":                 "is not a host name",
	"b\x1b[0m":               `\x1b`,
	",":                      "a host name is missing",
	"n[1-":                   "n[1-",
	"n[1-99999999]":          "65536",
	"r[1-9999]n[1-9999]":     "65536",
	"n[1-40000],m[1-40000]":  "more than 65536 hosts",
	"a slots=65536 # and 1 ": "more than 65536 slots",
}

func TestRefusalsGiveFileLineAndCause(t *testing.T) {
	for line, cause := range refused {
		_, err := parse("my.hosts", []byte("a\n\n"+line+"\nc\n"))
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "my.hosts, line 3: ") || !strings.Contains(text, cause) {
			t.Errorf("%q gave %v, want %q", line, err, cause)
		}
	}
	if _, err := parse("f", []byte("# none\n")); fmt.Sprint(err) != "f names no host" {
		t.Errorf("an empty file gave %v", err)
	}
	if _, err := Read("/dev/zero"); !strings.Contains(fmt.Sprint(err), "too much") {
		t.Errorf("an endless file gave %v", err)
	}
}

func TestList(t *testing.T) {
	hosts, err := ParseList("a:4,b,b, c,n[1,2]:3")
	if got := describe(hosts); err != nil || got != "a 4/0, b 2/0, c 1/0, n1 3/0, n2 3/0" {
		t.Errorf("got %q, %v", got, err)
	}
}

// place counts the ranks that each host gets by default.
func place(hosts []Host, size int, cpus func(host int) int) ([]int, error) {
	order, err := Mapping{}.Order(hosts, size, cpus)
	if err != nil {
		return nil, err
	}
	counts := make([]int, len(hosts))
	for _, host := range order {
		counts[host]++
	}
	return counts, nil
}

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		text string
		size int
		want string
	}{
		{"a:2\nb:3", 0, "[2 3] <nil>"},
		{"a:2\nb:3", 1, "[1 0] <nil>"},
		{"a:2\nb:3", 8, "[4 4] <nil>"},
		{"a\nb", 9, "[6 3] <nil>"},
		{"a:0\nb:1", 3, "[0 3] <nil>"},
		{"a:1 max_slots=2\nb:1", 7, "[2 5] <nil>"},
		{"a:1 max_slots=2", 3, "[] 3 ranks do not fit: max_slots allows 2 in all"},
		{"a:0", 1, "[] no host has a slot"},
	} {
		hosts, err := parse("f", []byte(c.text))
		if err != nil {
			t.Fatal(err)
		}
		counts, err := place(hosts, c.size, func(int) int { return 6 })
		if got := fmt.Sprint(counts, " ", err); got != c.want {
			t.Errorf("%d on %q gave %s, want %s", c.size, c.text, got, c.want)
		}
	}
}

// The launcher contacts only the hosts that get a rank when each is taken to have one CPU.
func TestMoreCPUsNeverBringInAHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := []Host{{Slots: AllCPUs}}
		for _, slots := range rapid.SliceOfN(rapid.IntRange(AllCPUs, 3), 0, 6).Draw(t, "slots") {
			hosts = append(hosts, Host{Slots: slots})
		}
		size := rapid.IntRange(1, 30).Draw(t, "size")
		cpus := rapid.SliceOfN(rapid.IntRange(1, 8), len(hosts), len(hosts)).Draw(t, "cpus")
		least, _ := place(hosts, size, func(int) int { return 1 })
		counts, err := place(hosts, size, func(i int) int { return cpus[i] })
		for i, count := range counts {
			if size -= count; count > 0 && least[i] == 0 {
				t.Fatalf("%v, but with one CPU each %v", counts, least)
			}
		}
		if err != nil || size != 0 {
			t.Fatalf("%d ranks are left: %v", size, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, samples := range []map[string]string{accepted, refused} {
		for text := range samples {
			f.Add([]byte(text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		hosts, err := parse("f", data)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x1b\n") {
				t.Fatalf("the error has a control character: %q", err)
			}
			return
		}
		var written strings.Builder
		for _, h := range hosts {
			if h.Name[0] == '-' || strings.HasPrefix(h.User, "-") || strings.ContainsAny(h.Name+h.User, " \t\n'\"`$;|&<>()*\\") {
				t.Fatalf("accepted %q", h.Login)
			}
			fmt.Fprint(&written, h.Login)
			if h.Slots != AllCPUs {
				fmt.Fprint(&written, " slots=", h.Slots)
			}
			if h.MaxSlots != 0 {
				fmt.Fprint(&written, " max_slots=", h.MaxSlots)
			}
			written.WriteByte('\n')
		}
		if again, err := parse("f", []byte(written.String())); err != nil || !slices.Equal(again, hosts) {
			t.Fatalf("%s was read back as %s, %v", describe(hosts), describe(again), err)
		}
	})
}

func parse(path string, data []byte) ([]Host, error) {
	text, err := decode(path, data)
	if err != nil {
		return nil, err
	}
	return parseLines(path, text, (*tally).addLine)
}

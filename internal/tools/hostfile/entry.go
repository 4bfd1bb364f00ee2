package hostfile

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/sennit-go/sennit/internal/boot/hostlist"
)

// Names and users end up among ssh's arguments, and from there in the user's ProxyCommand. So they
// never start with a dash, and hold nothing that means something to a shell.
var (
	validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}$`)
	validUser = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,252}$`)
)

// options are the key=value words of a line.
type options struct {
	slots, maxSlots, port int
	hasSlots              bool
	user                  string
}

var spellings = map[string]string{
	"slots": "slots", "cpu": "slots", "count": "slots",
	"max_slots": "max_slots", "port": "port", "user": "user", "username": "user",
}

func parseOptions(words []string) (o options, err error) {
	seen := make(map[string]bool)
	for _, word := range words {
		typed, value, found := strings.Cut(word, "=")
		key := spellings[strings.ReplaceAll(strings.ToLower(typed), "-", "_")]
		switch {
		case !found:
			return o, fmt.Errorf("%.80q is not key=value: a line has a host, then settings such as slots=2", word)
		case key == "":
			return o, fmt.Errorf("%.80q is not a setting: those are slots, max_slots, port and user", typed)
		case seen[key]:
			return o, fmt.Errorf("%s is given twice", key)
		}
		seen[key] = true
		switch key {
		case "slots":
			o.slots, err = parseNumber(typed, value, 0, MostPlacedRanks)
			o.hasSlots = true
		case "max_slots":
			o.maxSlots, err = parseNumber(typed, value, 1, MostPlacedRanks)
		case "port":
			o.port, err = parseNumber(typed, value, 1, 65535)
		case "user":
			o.user, err = value, checkUser(value)
		}
		if err != nil {
			return o, err
		}
	}
	return o, nil
}

func parseNumber(what, text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s is %.80q, but accepts a whole number from %d to %d", what, text, least, most)
	}
	return n, nil
}

func checkUser(user string) error {
	if !validUser.MatchString(user) {
		return fmt.Errorf("%.80q is not a user name", user)
	}
	return nil
}

// expand gives the hosts of one "[user@]names[:slots]".
func expand(item string, o options) ([]Host, error) {
	if at := strings.LastIndexByte(item, '@'); at >= 0 {
		if o.user != "" {
			return nil, fmt.Errorf("%.80q has a user, and so has user=", item)
		}
		o.user, item = item[:at], item[at+1:]
		if err := checkUser(o.user); err != nil {
			return nil, err
		}
	}
	// An IPv6 address keeps all its colons. To take a count, it needs brackets.
	if colon := strings.LastIndexByte(item, ':'); colon > strings.LastIndexByte(item, ']') && !isIPv6(item) {
		if o.hasSlots {
			return nil, fmt.Errorf("%.80q has a count of slots, and so has slots=; an SSH port is written port=N", item)
		}
		slots, err := parseNumber(fmt.Sprintf("the count after %.80q", item[:colon+1]), item[colon+1:], 0, MostPlacedRanks)
		if err != nil {
			return nil, err
		}
		item, o.slots, o.hasSlots = item[:colon], slots, true
	}
	if !o.hasSlots {
		o.slots = cmp.Or(o.maxSlots, AllCPUs)
	}
	if o.maxSlots != 0 && o.slots > o.maxSlots {
		return nil, fmt.Errorf("slots=%d is more than max_slots=%d", o.slots, o.maxSlots)
	}
	names, err := expandNames(item)
	hosts := make([]Host, len(names))
	for i, name := range names {
		hosts[i] = Host{Login{o.user, name, o.port}, o.slots, o.maxSlots}
	}
	return hosts, err
}

func expandNames(pattern string) (names []string, err error) {
	if isIPv6(pattern) {
		return []string{pattern}, nil
	}
	if inner := strings.Trim(pattern, "[]"); pattern == "["+inner+"]" && isIPv6(inner) {
		return []string{inner}, nil
	}
	names = []string{pattern}
	if strings.ContainsAny(pattern, "[]") {
		if names, err = hostlist.Expand(pattern, MostHosts); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if !validName.MatchString(name) {
			return nil, fmt.Errorf("%.80q is not a host name, which has letters, digits, dots, dashes and underscores, and starts with no dash or dot", name)
		}
		if strings.Trim(name, "0123456789") == "" { // ssh would read it as an IPv4 address
			return nil, fmt.Errorf("%q is a number, not a host name; a count is written HOST:N", name)
		}
	}
	return names, nil
}

func isIPv6(text string) bool {
	addr, err := netip.ParseAddr(text)
	return err == nil && addr.Is6() && (addr.Zone() == "" || validName.MatchString(addr.Zone()))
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

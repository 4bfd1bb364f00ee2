package pmi

import (
	"fmt"
	"strings"
)

// A reply is the fields of one line from the launcher.
type reply map[string]string

// parseReply reads "cmd=name key=value ...". A word with no "=" goes on the value before it, as
// launchers put spaces in their messages.
func parseReply(line string) (reply, error) {
	r := reply{}
	var last string
	for word := range strings.FieldsSeq(line) {
		key, value, isField := strings.Cut(word, "=")
		_, repeated := r[key]
		switch {
		case isField && key != "" && !repeated:
			r[key], last = value, key
		case !isField && last != "":
			r[last] += " " + word
		default:
			return nil, fmt.Errorf("%.80q is not a PMI reply", line)
		}
	}
	if r["cmd"] == "" {
		return nil, fmt.Errorf("%.80q is not a PMI reply", line)
	}
	return r, nil
}

// check fails unless r is the wanted reply and reports success, which needs no rc.
func (r reply) check(want string) error {
	if r["cmd"] != want {
		return fmt.Errorf("the launcher answered %.40q, not %s", r["cmd"], want)
	}
	if rc, given := r["rc"]; given && rc != "0" {
		return fmt.Errorf("the launcher refused, with code %.10q and message %.200q", rc, r["msg"])
	}
	return nil
}

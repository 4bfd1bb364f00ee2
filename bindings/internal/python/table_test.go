//go:build cgo

package python

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

const source = "../../python/src/sennit/"

var update = flag.Bool("update", false, "write _commands.py")

var pythonTypes = map[string]string{
	"h": "Handle", "p": "Port | None", "t": "float | None", "i": "int", "u": "int", "b": "object", "s": "str",
	"r": "Any", "w": "Any", "x": "Any", "y": "Any", "g": "Buffer", "l": "Buffer | None",
}

func pythonTable() string {
	var b strings.Builder
	b.WriteString("# Generated from bindings/internal/python/table.go. Do not edit.\n# fmt: off\n# ruff: noqa: E501\n")
	b.WriteString("from collections.abc import Callable\nfrom typing import Any\n\nfrom ._native import Buffer, Handle, Operation, Port, bind\n\n")
	fmt.Fprintf(&b, "DIGEST = %#x\nREDUCTIONS = {", digest())
	for number, each := range reductions {
		fmt.Fprintf(&b, "%q: %d, ", each.name, number)
	}
	b.WriteString("}\n\n")
	for number, each := range commands {
		var types []string
		for argument := range strings.FieldsSeq(each.signature) {
			types = append(types, pythonTypes[argument[len(argument)-1:]])
		}
		arguments, result := "["+strings.Join(types, ", ")+"]", "tuple[Any, ...]"
		if strings.HasSuffix(each.signature, ":R") {
			arguments = "..."
		}
		if each.mode == holding || each.mode == started {
			result = "Operation"
		}
		fmt.Fprintf(&b, "%s: Callable[%s, %s] = bind(%d, %d, %q)\n", each.name, arguments, result, number, each.mode, each.signature)
	}
	return b.String()
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestPythonHasTheTable(t *testing.T) {
	if *update {
		if err := os.WriteFile(source+"_commands.py", []byte(pythonTable()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if read(t, source+"_commands.py") != pythonTable() {
		t.Error("_commands.py is out of date: run this test with -update")
	}
}

func TestNoCommandHasTooManyWords(t *testing.T) {
	for _, each := range commands {
		if words := regexp.MustCompile(`:[iubgl]`).FindAllString(each.signature, -1); len(words) > len(command{}.args) {
			t.Errorf("%s has %d words", each.name, len(words))
		}
	}
}

// find gives the sorted set of what a pattern's group matches.
func find(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func TestGoAndPythonUseTheSameNames(t *testing.T) {
	var health, kinds, ops []string
	for h := sennit.Alive; h <= sennit.Closed; h++ {
		health = append(health, fmt.Sprintf("%s = %d", strings.ToUpper(h.String()), h))
	}
	for k := job.Lost; k <= job.Joined; k++ {
		kinds = append(kinds, k.String())
	}
	for _, each := range reductions {
		ops = append(ops, each.name)
	}
	for _, each := range []struct {
		what           string
		inGo, inPython []string
	}{
		{"reductions", ops, find(`"(\w+)"`, find(`Op: TypeAlias = (.*)`, read(t, source+"_collectives.py"))[0])},
		{"events", kinds, find(`"(\w+)"`, find(`kind: Literal(.*)`, read(t, source+"_events.py"))[0])},
		{"health", health, find(`(?m)^    ([A-Z]+ = \d)$`, read(t, source+"_health.py"))},
	} {
		slices.Sort(each.inGo)
		if len(each.inGo) == 0 || !slices.Equal(each.inGo, each.inPython) {
			t.Errorf("the %s differ:\nGo has     %q\nPython has %q", each.what, each.inGo, each.inPython)
		}
	}
}

func TestPythonHasEveryExceptionClass(t *testing.T) {
	known := find(`(?m)^class (\w+)\(`, read(t, source+"_errors.py"))
	known = append(known, "MemoryError", "OSError", "TimeoutError", "TypeError", "ValueError")
	named := find(`"(\w*Error)"`, read(t, "errors.go"))
	if len(named) == 0 {
		t.Fatal("errors.go names no class")
	}
	for _, class := range named {
		if !slices.Contains(known, class) {
			t.Errorf("Python has no class %s", class)
		}
	}
}

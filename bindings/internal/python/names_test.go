//go:build cgo

package python

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

// find gives the sorted set of what a pattern's group matches.
func find(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func read(t *testing.T, pattern string) (text string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text += string(content)
	}
	return text
}

func TestGoAndPythonUseTheSameNames(t *testing.T) {
	python := strings.ReplaceAll(read(t, "../../python/src/sennit/*.py"), `b"dltensor"`, "") // which is a capsule's name
	var health []string
	for h := sennit.Alive; h <= sennit.Closed; h++ {
		health = append(health, strings.ToUpper(h.String()))
	}
	var kinds []string
	for k := job.Lost; k <= job.Joined; k++ {
		kinds = append(kinds, k.String())
	}
	for _, each := range []struct {
		what           string
		inGo, inPython []string
	}{
		{"calls", slices.Collect(maps.Keys(commands)), find(`\bb"([a-z.]+)"`, python)},
		{"collectives", find(`case "(\w+)":`, read(t, "collective.go")), find(`_collect\("(\w+)"`, python)},
		{"reductions", slices.Collect(maps.Keys(reductions)), find(`"(\w+)"`, find(`Op: TypeAlias = (.*)`, python)[0])},
		{"events", kinds, find(`"(\w+)"`, find(`kind: Literal(.*)`, python)[0])},
		{"health", health, find(`(?m)^    ([A-Z]+) = \d$`, python)},
	} {
		slices.Sort(each.inGo)
		if len(each.inGo) == 0 || !slices.Equal(each.inGo, each.inPython) {
			t.Errorf("the %s differ:\nGo has     %q\nPython has %q", each.what, each.inGo, each.inPython)
		}
	}
}

func TestPythonHasEveryExceptionClass(t *testing.T) {
	known := find(`(?m)^class (\w+)\(`, read(t, "../../python/src/sennit/_errors.py"))
	known = append(known, "MemoryError", "OSError", "TimeoutError", "ValueError")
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

func TestAnUnknownNameFails(t *testing.T) {
	split := func(text string) (buffers [][]byte) {
		for word := range strings.SplitSeq(text, " ") {
			buffers = append(buffers, []byte(word))
		}
		return buffers
	}
	for name, err := range map[string]error{
		"node.fly": new(command).run([]byte("node.fly")).err,
		"Colour":   newNode(&command{buffers: split(`{"Colour":1}`)}).err,
		"mean":     new(group).collect(&command{buffers: split("reduce mean int8 ")}).err,
		"int7":     new(group).collect(&command{buffers: split("reduce sum int7 ")}).err,
		"shuffle":  run[byte](t.Context(), nil, collective{name: []byte("shuffle")}),
	} {
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave %v, want an error that names it", name, err)
		}
	}
}

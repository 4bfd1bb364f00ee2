//go:build system

package verbs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	constantLine = regexp.MustCompile(`^\t(IBV_\w+) = .*,$`)
	typeLine     = regexp.MustCompile(`^((?:struct|union) \w+) \{( // prefix)?$`)
	fieldLine    = regexp.MustCompile(`^\t.*?(\w+)(?:\[\d+\])?;(?: // ([\w.]+))?$`)
	pointerLine  = regexp.MustCompile(`^\t(\w+) \(\*(\w+)\)(\(.*\));$`)
	functionLine = regexp.MustCompile(`^\tF\((.+?), (\w+), (\(.*\))\)(?: \\)?$`)
)

// statements gives C that prints all that abi.h declares, once in its own terms and once in the real header's.
// The second also fails to compile if a function's type differs.
func statements(t *testing.T, header string) (ours, theirs string) {
	show := func(name, our, their string) {
		const format = "printf(\"%s %%ld\\n\", (long)(%s));\n"
		ours, theirs = ours+fmt.Sprintf(format, name, our), theirs+fmt.Sprintf(format, name, their)
	}
	sameType := func(result, parameters, of string) {
		theirs += fmt.Sprintf("_Static_assert(__builtin_types_compatible_p(%s (*)%s, __typeof__(%s)), \"%[3]s\");\n", result, parameters, of)
	}
	var within string
	field := func(our, their string) {
		show(within+" "+our+" at", fmt.Sprintf("offsetof(%s, %s)", within, our), fmt.Sprintf("offsetof(%s, %s)", within, their))
		show(within+" "+our+" size", fmt.Sprintf("sizeof(((%s *)0)->%s)", within, our), fmt.Sprintf("sizeof(((%s *)0)->%s)", within, their))
	}
	for line := range strings.SplitSeq(header, "\n") {
		if m := typeLine.FindStringSubmatch(line); m != nil {
			if within = m[1]; m[2] == "" {
				show(within, "sizeof("+within+")", "sizeof("+within+")")
			}
		} else if m := constantLine.FindStringSubmatch(line); m != nil {
			show(m[1], m[1], m[1])
		} else if m := functionLine.FindStringSubmatch(line); m != nil {
			sameType(m[1], m[3], "&"+m[2])
		} else if m := pointerLine.FindStringSubmatch(line); m != nil {
			field(m[2], m[2])
			sameType(m[1], m[3], fmt.Sprintf("((%s *)0)->%s", within, m[2]))
		} else if m := fieldLine.FindStringSubmatch(line); m != nil && m[2] != "" {
			field(m[1], m[2])
		} else if m != nil && !strings.HasPrefix(m[1], "unused_") {
			field(m[1], m[1])
		} else if m == nil && strings.HasPrefix(line, "\t") {
			t.Errorf("this line of abi.h is not checked: %s", line)
		}
	}
	return ours, theirs
}

func runC(t *testing.T, include, body string) []string {
	program := filepath.Join(t.TempDir(), "abi")
	compile := exec.Command("cc", "-I.", "-o", program, "-xc", "-")
	compile.Stdin = strings.NewReader("#include <stdio.h>\n#include " + include + "\nint main(void) {\n" + body + "}\n")
	if said, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("compiling with %s: %v\n%s", include, err, said)
	}
	said, err := exec.Command(program).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(said), "\n")
}

func TestTheDeclarationsAreThoseOfTheRealHeader(t *testing.T) {
	header, err := os.ReadFile("abi.h")
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := statements(t, string(header))
	got, want := runC(t, `"abi.h"`, ours), runC(t, "<infiniband/verbs.h>", theirs)
	if len(got) != len(want) || len(got) < 200 {
		t.Fatalf("%d and %d facts were printed", len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			t.Errorf("abi.h has %q, and the real header %q", got[i], want[i])
		}
	}
}

package mpi

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const header = "../../bindings/mpi/mpi.h"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if must(t, err); len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return paths
}

func names(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func wantSame(t *testing.T, what string, got, want []string) {
	t.Helper()
	for _, name := range want {
		if !slices.Contains(got, name) {
			t.Errorf("%s lacks %s", what, name)
		}
	}
	for _, name := range got {
		if !slices.Contains(want, name) {
			t.Errorf("%s should not have %s", what, name)
		}
	}
}

// offered lists the functions that the header says the library has.
func offered(t *testing.T) []string {
	return names(`(?m)^SENNIT_(?:OWN\(\w+, |[A-Z]+\()(MPI_\w+),`, read(t, header))
}

func TestTheManualListsEveryFunction(t *testing.T) {
	_, rest, _ := strings.Cut(read(t, "../../docs/reference/mpi.md"), "\n## Functions\n")
	section, _, _ := strings.Cut(rest, "\n## ")
	var listed []string
	for _, name := range names("`((?:[A-Z]|T_)[a-z]\\w*)`", section) {
		listed = append(listed, "MPI_"+name)
	}
	wantSame(t, "docs/reference/mpi.md", listed, offered(t))
}

func TestAProgramCallsEveryFunction(t *testing.T) {
	var text string
	for _, path := range glob(t, "testdata/*/*.c") {
		text += read(t, path)
	}
	used := names(`\b(MPI_\w+)`, text+read(t, "testdata/check.h"))
	for _, name := range offered(t) {
		if !slices.Contains(used, name) {
			t.Errorf("no program calls %s", name)
		}
	}
}

// The C library passes its arguments on with no conversion, so no compiler checks this.
func TestGoTakesWhatCPasses(t *testing.T) {
	exports := map[string][]string{}
	for _, path := range glob(t, "../../bindings/internal/mpi/*.go") {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		must(t, err)
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && strings.HasPrefix(f.Name.Name, "sennit_MPI_") {
				var parameters []string
				for _, field := range f.Type.Params.List {
					parameters = append(parameters, slices.Repeat([]string{types.ExprString(field.Type)}, len(field.Names))...)
				}
				exports[strings.TrimPrefix(f.Name.Name, "sennit_")] = parameters
			}
		}
	}
	for _, line := range regexp.MustCompile(`(?m)^SENNIT_(?:GO\(|OWN\(\w+, )(\w+), \((.*)\)\);$`).FindAllStringSubmatch(read(t, header), -1) {
		name, parameters := line[1], strings.Split(line[2], ", ")
		got, inGo := exports[name]
		if delete(exports, name); !inGo && strings.HasPrefix(line[0], "SENNIT_OWN") || line[2] == "void" && inGo && got == nil {
			continue
		}
		if !slices.EqualFunc(parameters, got, func(c, goType string) bool { return slices.Contains(goTypes(c), goType) }) {
			t.Errorf("%s passes (%s) to Go's %q", name, line[2], got)
		}
	}
	if len(exports) > 0 {
		t.Errorf("the header lacks %v", slices.Sorted(maps.Keys(exports)))
	}
}

// goTypes gives the types that can take a C parameter.
func goTypes(parameter string) []string {
	base, _, _ := strings.Cut(strings.TrimPrefix(parameter, "const "), " ")
	if base == "void" || strings.HasSuffix(base, "_function") {
		return []string{"pointer", "*pointer", "unsafe.Pointer", "*unsafe.Pointer"}
	}
	if strings.HasSuffix(parameter, "weights") { // which may be MPI_UNWEIGHTED
		return []string{"pointer"}
	}
	goType, known := map[string]string{"int": "int32", "char": "byte", "MPI_Aint": "int64", "MPI_Count": "int64", "MPI_Status": "status"}[base]
	if !known {
		goType = "handle"
	}
	if strings.ContainsAny(parameter, "*[") {
		goType = "*" + goType
	}
	return []string{goType}
}

package docs

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/api"

	// So that go test does not reuse its result after these change.
	_ "github.com/sennit-go/sennit/call"
	_ "github.com/sennit-go/sennit/cuda"
	_ "github.com/sennit-go/sennit/job"
	_ "github.com/sennit-go/sennit/metrics"
	_ "github.com/sennit-go/sennit/stream"
)

// compile type-checks a whole program, some functions, or some statements. A fragment may leave its
// variables unused.
func compile(importer types.Importer, context string, s snippet) error {
	source, whole := fmt.Sprintf("\n//line %v\n%s", s, s.text), strings.Contains("\n"+s.text, "\npackage ")
	if !whole && strings.HasPrefix(s.text, "func ") {
		source = context + source
	} else if !whole {
		source = context + "func _() error {" + source + "return nil\n}"
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "context.go.txt", source, 0)
	if err != nil {
		return err
	}
	var errs []error
	config := types.Config{Importer: importer, Error: func(err error) {
		if whole || !strings.Contains(err.Error(), "and not used") {
			errs = append(errs, err)
		}
	}}
	_, _ = config.Check("main", positions, []*ast.File{file}, nil) // errs has them all
	return errors.Join(errs...)
}

func TestGoSamplesCompile(t *testing.T) {
	importer, context, samples := api.NewImporter(), read(t, "test/docs/testdata/context.go.txt"), 0
	for _, block := range readManual(t).blocks {
		if block.language == "go" {
			samples++
			if err := compile(importer, context, block); err != nil {
				t.Errorf("%v\nA name that a fragment takes for granted belongs in testdata/context.go.txt.", err)
			}
		}
	}
	if samples == 0 {
		t.Error("no Go sample was found")
	}
	if compile(importer, context, snippet{page: "wrong.md", line: 1, text: "err := peer.Send(ctx, nil)\n"}) == nil {
		t.Error("a wrong sample compiles")
	}
}

var selector = regexp.MustCompile(`^\*?(\w+)\.([A-Z]\w*)(\(.*\))?$`)

// This covers names in the text such as job.Join and Peer.Close.
func TestGoNamesExist(t *testing.T) {
	importer, members := api.NewImporter(), map[string][]string{}
	for _, path := range api.Packages {
		p, err := importer.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		members[p.Name()] = p.Scope().Names()
		for _, name := range p.Scope().Names() {
			if named, ok := p.Scope().Lookup(name).(*types.TypeName); ok && named.Exported() {
				members[name] = append(members[name], memberNames(named.Type())...)
			}
		}
	}
	for _, s := range readManual(t).spans {
		found, python := selector.FindStringSubmatch(s.text), filepath.Base(s.page) == "python.md" || filepath.Base(s.page) == "dask.md"
		if found != nil && !python && members[found[1]] != nil && !slices.Contains(members[found[1]], found[2]) {
			t.Errorf("%v: there is no %s", s, s.text)
		}
	}
}

func memberNames(t types.Type) (names []string) {
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		names = append(names, method.Obj().Name())
	}
	if fields, ok := t.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			names = append(names, field.Name())
		}
	}
	return names
}

package docs

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/api"
)

func TestExportedNamesHaveComments(t *testing.T) {
	positions := token.NewFileSet()
	need := func(name *ast.Ident, comments ...*ast.CommentGroup) bool {
		var text string
		for _, comment := range comments {
			text += comment.Text()
		}
		if name.IsExported() && text == "" {
			t.Errorf("%v: %s has no comment", positions.Position(name.Pos()), name)
		}
		return name.IsExported()
	}
	for _, path := range api.Packages {
		files, _ := filepath.Glob(root + strings.TrimPrefix(path, api.Packages[0]) + "/*.go") // the pattern is good
		if files == nil {
			t.Errorf("%s has no files", path)
		}
		for _, name := range files {
			if strings.HasSuffix(name, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(positions, name, nil, parser.ParseComments)
			if err != nil {
				t.Fatal(err)
			}
			var group *ast.CommentGroup
			ast.Inspect(file, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.FuncDecl:
					if node.Recv == nil || exportedReceiver(node.Recv.List[0].Type) {
						need(node.Name, node.Doc)
					}
					return false
				case *ast.GenDecl:
					group = node.Doc
				case *ast.ValueSpec:
					need(node.Names[0], node.Doc, group)
					return false
				case *ast.TypeSpec:
					node.TypeParams = nil // they look like fields
					return need(node.Name, node.Doc, group)
				case *ast.Field:
					if node.Names != nil {
						need(node.Names[0], node.Doc, node.Comment)
					}
					return false
				}
				return true
			})
		}
	}
}

func exportedReceiver(receiver ast.Expr) bool {
	for node := range ast.Preorder(receiver) {
		if name, ok := node.(*ast.Ident); ok {
			return name.IsExported()
		}
	}
	return false
}

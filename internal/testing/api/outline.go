package api

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// Outline gives a package's exported declarations as Go source, with no function bodies.
//
// An alias is written out as the type that it stands for, with its fields and methods. apidiff
// would compare only the names of the two internal types.
func Outline(p *types.Package) string {
	o := &outliner{of: p, imports: map[string]bool{}}
	for _, name := range p.Scope().Names() {
		if object := p.Scope().Lookup(name); object.Exported() {
			o.declare(object)
		}
	}
	head := fmt.Sprintf("// The API that releases keep. \".ci/api --record\" writes this.\npackage %s\n\n", p.Name())
	for _, path := range slices.Sorted(maps.Keys(o.imports)) {
		head += fmt.Sprintf("import %q\n", path)
	}
	return head + o.body.String()
}

type outliner struct {
	of      *types.Package
	imports map[string]bool
	body    strings.Builder
}

func (o *outliner) line(format string, args ...any) { fmt.Fprintf(&o.body, format+"\n", args...) }

// qualify takes an internal type to have an alias of the same name in package job, if it is one of
// that package's parts, or else in the root package. If it has none, the outline does not compile.
func (o *outliner) qualify(p *types.Package) string {
	path, name := p.Path(), p.Name()
	if strings.HasPrefix(path, module+"/internal/job/") {
		path, name = module+"/job", "job"
	} else if strings.HasPrefix(path, module+"/internal/") {
		path, name = module, "sennit"
	}
	if path == o.of.Path() {
		return ""
	}
	o.imports[path] = true
	return name
}

func (o *outliner) text(t types.Type) string { return types.TypeString(t, o.qualify) }

func (o *outliner) declare(object types.Object) {
	o.line("")
	switch object := object.(type) {
	case *types.Const:
		if basic, ok := object.Type().(*types.Basic); ok && basic.Info()&types.IsUntyped != 0 {
			o.line("const %s = %s", object.Name(), object.Val().ExactString())
		} else {
			o.line("const %s %s = %s", object.Name(), o.text(object.Type()), object.Val().ExactString())
		}
	case *types.Var:
		o.line("var %s %s", object.Name(), o.text(object.Type()))
	case *types.Func:
		o.line("func %s%s", object.Name(), o.signature(object))
	case *types.TypeName:
		named := types.Unalias(object.Type()).(*types.Named)
		o.line("type %s %s", o.text(named), o.underlying(named))
		o.methods(named)
	}
}

func (o *outliner) signature(f types.Object) string {
	return strings.TrimPrefix(o.text(f.Type()), "func")
}

// underlying keeps all that callers can tell of a struct's hidden fields: that there are some, and
// whether == works.
func (o *outliner) underlying(named *types.Named) string {
	fields, ok := named.Underlying().(*types.Struct)
	if !ok {
		return o.text(named.Underlying())
	}
	var shown, hidden string
	for field := range fields.Fields() {
		switch {
		case !field.Exported() && types.Comparable(named):
			hidden = "\t_ struct{}\n"
		case !field.Exported():
			hidden = "\t_ [0]func()\n"
		case field.Embedded():
			shown += fmt.Sprintf("\t%s\n", o.text(field.Type()))
		default:
			shown += fmt.Sprintf("\t%s %s\n", field.Name(), o.text(field.Type()))
		}
	}
	return "struct {\n" + shown + hidden + "}"
}

func (o *outliner) methods(named *types.Named) {
	receiver := named.Obj().Name()
	var parameters []string
	for parameter := range named.TypeParams().TypeParams() {
		parameters = append(parameters, parameter.Obj().Name())
	}
	if parameters != nil {
		receiver += "[" + strings.Join(parameters, ", ") + "]"
	}
	onValue := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if method := selection.Obj(); method.Exported() && onValue.Lookup(nil, method.Name()) != nil {
			o.line("func (%s) %s%s", receiver, method.Name(), o.signature(method))
		} else if method.Exported() {
			o.line("func (*%s) %s%s", receiver, method.Name(), o.signature(method))
		}
	}
}

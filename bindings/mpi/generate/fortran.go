package main

import (
	"slices"
	"strings"

	"github.com/sennit-go/sennit/bindings/mpi/table"
)

func init() {
	writers = append(writers, writeFortranGlue, writeFortranModules)
}

// A routine is a function as one of Fortran's interfaces has it.
type routine struct {
	table.Function
	f08 bool // of mpi_f08; otherwise of mpif.h and the module mpi
}

// routines gives those of one interface.
func (g *generator) routines(f08 bool) (all []routine) {
	for _, f := range g.Functions {
		r := routine{f, f08}
		switch {
		case strings.HasPrefix(f.Name, "T_"), strings.HasSuffix(f.Name, "_toint"), strings.HasSuffix(f.Name, "_fromint"):
		case strings.HasPrefix(f.Name, "X_") && strings.Contains(f.Name, "_fortran"):
		case f08 && r.isMPI1(), f.Large && (!f08 || !r.differsWhenLarge()):
		default:
			all = append(all, r)
		}
	}
	return all
}

// isMPI1 reports whether r is one of the old routines for attributes, whose values are plain integers.
func (r routine) isMPI1() bool {
	return strings.HasPrefix(r.Name, "Attr_") || strings.HasPrefix(r.Name, "Keyval_")
}

// differsWhenLarge is false if only an address becomes a count, since Fortran has one kind for the two.
func (r routine) differsWhenLarge() bool {
	return r.hasKind("count", "displacement", "big") || r.takesProcedure()
}

func (r routine) hasKind(kinds ...string) bool {
	return r.Parameter(func(p table.Parameter) bool { return slices.Contains(kinds, p.Kind) }) >= 0
}

func (r routine) has(name string) bool {
	return r.Parameter(func(p table.Parameter) bool { return p.Name == name }) >= 0
}

func isProcedure(p table.Parameter) bool { return strings.HasSuffix(p.Kind, "_function") }

func (r routine) takesProcedure() bool { return r.Parameter(isProcedure) >= 0 }

// onlyInC reports whether a parameter is part of the command line.
func (r routine) onlyInC(p table.Parameter) bool {
	return r.has("argc") && (p.Name == "argc" || p.Name == "argv")
}

// arguments gives the parameters that Fortran has, but for ierror.
func (r routine) arguments() []table.Parameter {
	all := slices.DeleteFunc(slices.Clone(r.Parameters), r.onlyInC)
	if r.Name == "Cancel" {
		all[0].Direction = table.In
	}
	return all
}

func (r routine) hasIerror() bool { return r.Result == "" && r.Name != "Pcontrol" }

// specific gives the name of the procedure itself, which in mpi_f08 is behind a generic one.
func (r routine) specific() string {
	switch {
	case !r.f08:
		return r.CName()
	case r.hasKind("buffer"):
		return r.CName() + "_f08ts"
	}
	return r.CName() + "_f08"
}

// generic gives the name that a program calls. Fortran cannot tell overloads apart by a procedure's type.
func (r routine) generic() string {
	if r.takesProcedure() {
		return r.CName()
	}
	return table.CName(r.Name)
}

// outlastsCall reports whether the library may use r's buffers after it has returned.
func (r routine) outlastsCall() bool {
	return r.has("request") || r.has("win") || strings.HasSuffix(r.Name, "_begin") || strings.Contains(r.Name, "attach")
}

// keepsAddress reports whether a later call may use the memory of p.
func (r routine) keepsAddress(p table.Parameter) bool {
	switch p.Name {
	case "location":
		return true
	case "extra_state", "flag":
		return r.Name == "Grequest_start" || r.Name == "X_Comm_iagree"
	}
	return p.Kind == "buffer" && r.outlastsCall()
}

// isText reports whether Fortran passes a length for p.
func isText(p table.Parameter) bool {
	return p.Kind == "string" || p.Kind == "argv" || p.Kind == "argvs"
}

// valueType gives the C type that Fortran has where C has a word for the program's own use.
func (r routine) valueType(p table.Parameter) string {
	if r.isMPI1() || isLogical(p) {
		return "MPI_Fint"
	}
	return "MPI_Aint"
}

func isLogical(p table.Parameter) bool {
	return p.Kind == "bool" || strings.HasPrefix(p.Name, "logical_") && p.Kind == "value"
}

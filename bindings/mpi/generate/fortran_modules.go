package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/bindings/mpi/table"
)

// writeFortranModules writes what a program is compiled with. The routines themselves are in C.
func writeFortranModules(g *generator) {
	h := g.file("fortran/mpif.h")
	h.line("%s", fortranBanner)
	g.writeConstants(h, false)
	for _, r := range g.routines(false) {
		if r.Result != "" {
			h.statement("%s %s, P%[2]s", fortranNumbers[r.CResult()], r.CName())
			h.statement("EXTERNAL %s, P%[1]s", r.CName())
		}
	}
	f := g.file("fortran/modules.f90")
	f.line("%s", fortranBanner)
	writeTypesModule(f)
	g.writeModule(f, "mpi", false)
	g.writeModule(f, "mpi_f08", true)
}

// writeTypesModule writes what the two other modules share.
func writeTypesModule(f *file) {
	f.line("MODULE mpi_f08_types\nIMPLICIT NONE")
	f.line("TYPE, BIND(C) :: MPI_Status\n  INTEGER :: MPI_SOURCE, MPI_TAG, MPI_ERROR\n  INTEGER :: MPI_internal(5)\nEND TYPE")
	var procedures file
	for _, kind := range table.Handles {
		f.line("TYPE, BIND(C) :: MPI_%s\n  INTEGER :: MPI_VAL\nEND TYPE", kind)
		for _, operator := range []string{"eq", "ne"} {
			f.line("INTERFACE OPERATOR(.%s.)\n  MODULE PROCEDURE %s_%[1]s\nEND INTERFACE\nPRIVATE %[2]s_%[1]s", operator, kind)
			procedures.line("ELEMENTAL LOGICAL FUNCTION %s_%s(a, b)\n  TYPE(MPI_%[1]s), INTENT(IN) :: a, b", kind, operator)
			procedures.line("  %s_%s = a%%MPI_VAL .%[2]s. b%%MPI_VAL\nEND FUNCTION", kind, operator)
		}
	}
	f.line("%s%sCONTAINS\n%sEND MODULE", strings.ReplaceAll(onlyInFortran, "@", ""), strings.ReplaceAll(onlyInFortran, "@", "P"), &procedures)
}

// onlyInFortran has the routines that the table lacks, with "@" where the profiling interface has a P.
const onlyInFortran = `INTERFACE @MPI_Sizeof
SUBROUTINE @MPI_Sizeof_f08ts(x, size, ierror)
  TYPE(*), DIMENSION(..) :: x
  INTEGER, INTENT(OUT) :: size
  INTEGER, OPTIONAL, INTENT(OUT) :: ierror
END SUBROUTINE
END INTERFACE
INTERFACE @MPI_F_sync_reg
SUBROUTINE @MPI_F_sync_reg_f08ts(buf)
  TYPE(*), DIMENSION(..), ASYNCHRONOUS :: buf
END SUBROUTINE
END INTERFACE
INTERFACE @MPI_Status_f2f08
SUBROUTINE @MPI_Status_f2f08_f08(f_status, f08_status, ierror)
  IMPORT
  INTEGER, INTENT(IN) :: f_status(*)
  TYPE(MPI_Status), INTENT(OUT) :: f08_status
  INTEGER, OPTIONAL, INTENT(OUT) :: ierror
END SUBROUTINE
END INTERFACE
INTERFACE @MPI_Status_f082f
SUBROUTINE @MPI_Status_f082f_f08(f08_status, f_status, ierror)
  IMPORT
  TYPE(MPI_Status), INTENT(IN) :: f08_status
  INTEGER, INTENT(OUT) :: f_status(*)
  INTEGER, OPTIONAL, INTENT(OUT) :: ierror
END SUBROUTINE
END INTERFACE
`

func (g *generator) writeModule(f *file, name string, f08 bool) {
	f.line("\nMODULE %s\nUSE mpi_f08_types\nUSE, INTRINSIC :: iso_c_binding, ONLY: c_ptr\nIMPLICIT NONE\nPRIVATE c_ptr", name)
	g.writeConstants(f, f08)
	if f08 {
		g.writeCallbackTypes(f)
	}
	for _, r := range g.routines(f08) {
		for _, prefix := range []string{"", "P"} {
			overloaded := !f08 && r.has("baseptr")
			if f08 || overloaded {
				f.line("INTERFACE %s%s", prefix, r.generic())
			} else {
				f.line("INTERFACE")
			}
			writeInterface(f, r, prefix+r.specific(), func(p table.Parameter) string { return g.dummy(r, p) })
			if overloaded {
				writeInterface(f, r, prefix+r.specific()+"_cptr", func(p table.Parameter) string {
					return g.dummy(routine{r.Function, p.Kind == "address"}, p)
				})
			}
			f.line("END INTERFACE")
		}
	}
	f.line("END MODULE")
}

// writeCallbackTypes gives no intents, as the standard has none, and a program's procedure must match.
func (g *generator) writeCallbackTypes(f *file) {
	declared := map[string]bool{}
	for _, c := range g.Callbacks {
		if strings.HasPrefix(c.Name, "T_") || c.Name == "Copy_function" || c.Name == "Delete_function" {
			continue
		}
		declared[c.FullName()] = true
		r := routine{c, true}
		if c.Result == "" {
			r.Parameters = append(slices.Clone(c.Parameters), table.Parameter{Name: "ierror", Kind: "int"})
		}
		r.Result = "void"
		f.line("ABSTRACT INTERFACE")
		writeInterface(f, r, c.CName(), func(p table.Parameter) string {
			if p.Kind == "buffer" {
				return "TYPE(c_ptr), VALUE :: " + p.Name
			}
			return g.fortranType(r, p) + " :: " + p.Name
		})
		f.line("END INTERFACE")
	}
	for _, c := range g.Constants {
		if declared[c.Kind] {
			f.line("PROCEDURE(MPI_%s) :: %s", c.Kind, table.CName(c.Name))
		}
	}
}

func writeInterface(f *file, r routine, name string, declare func(table.Parameter) string) {
	var names, lines []string
	for _, p := range r.arguments() {
		names, lines = append(names, p.Name), append(lines, declare(p))
	}
	if r.hasIerror() && r.f08 {
		names, lines = append(names, "ierror"), append(lines, "INTEGER, OPTIONAL, INTENT(OUT) :: ierror")
	} else if r.hasIerror() {
		names, lines = append(names, "ierror"), append(lines, "INTEGER :: ierror")
	}
	unit := "SUBROUTINE"
	if r.Result != "" && r.Result != "void" {
		unit, lines = "FUNCTION", append(lines, fortranNumbers[r.CResult()]+" :: "+name)
	}
	f.line("%s %s(%s)\n  IMPORT\n  %s\nEND %[1]s", unit, name, strings.Join(names, ", "), strings.Join(lines, "\n  "))
}

var fortranNumbers = map[string]string{
	"int": "INTEGER", "MPI_Fint": "INTEGER", "double": "DOUBLE PRECISION",
	"MPI_Aint": "INTEGER(KIND=MPI_ADDRESS_KIND)", "MPI_Offset": "INTEGER(KIND=MPI_OFFSET_KIND)", "MPI_Count": "INTEGER(KIND=MPI_COUNT_KIND)",
}

// fortranType gives the type of one value of anything but a buffer or a procedure.
func (g *generator) fortranType(r routine, p table.Parameter) string {
	switch {
	case isText(p):
		return "CHARACTER(LEN=*)"
	case isLogical(p):
		return "LOGICAL"
	case p.Kind == "value":
		return fortranNumbers[r.valueType(p)]
	case p.Kind == "address" && r.f08:
		return "TYPE(c_ptr)"
	case p.Kind == "address":
		return fortranNumbers["MPI_Aint"]
	case r.f08 && (p.IsHandle() || p.Kind == "status"):
		return "TYPE(" + g.CType(r.Function, p) + ")"
	}
	return cmp.Or(fortranNumbers[g.CType(r.Function, p)], "INTEGER")
}

// dummy gives the declaration of a routine's argument.
func (g *generator) dummy(r routine, p table.Parameter) string {
	callback, isCallback := g.Callback(r.Function, p)
	switch {
	case isCallback && r.f08:
		return "PROCEDURE(" + callback.CName() + ") :: " + p.Name
	case isCallback:
		return "EXTERNAL :: " + p.Name
	case !r.f08 && (p.Kind == "buffer" || p.Name == "buffer_addr"):
		return "!GCC$ ATTRIBUTES NO_ARG_CHECK :: " + p.Name + "\n  TYPE(*), DIMENSION(*)" + r.attributes(p) + " :: " + p.Name
	case p.Kind == "buffer":
		return "TYPE(*), DIMENSION(..)" + r.attributes(p) + " :: " + p.Name
	}
	return g.fortranType(r, p) + r.attributes(p) + " :: " + p.Name + r.shape(p)
}

func (r routine) attributes(p table.Parameter) (all string) {
	mayBeSentinel := slices.Contains([]string{"buffer", "status", "weights"}, p.Kind) || p.Name == "array_of_errcodes"
	if r.keepsAddress(p) { // or gfortran takes it that no other routine can reach the variable
		all = ", TARGET"
	}
	switch {
	case !r.f08:
		return all
	case p.Direction == table.In && p.Name != "location":
		all += ", INTENT(IN)"
	case mayBeSentinel:
	case p.Direction == table.Out:
		all += ", INTENT(OUT)"
	default:
		all += ", INTENT(INOUT)"
	}
	if p.Kind == "buffer" && (r.keepsAddress(p) || strings.HasSuffix(r.Name, "_end")) {
		all += ", ASYNCHRONOUS"
	}
	return all
}

func (r routine) shape(p table.Parameter) string {
	switch {
	case p.Kind == "status" && !r.f08 && p.IsArray():
		return "(MPI_STATUS_SIZE, *)"
	case p.Kind == "status" && !r.f08:
		return "(MPI_STATUS_SIZE)"
	case p.Kind == "range":
		return "(3, *)"
	case p.Kind == "argvs":
		return "(count, *)"
	case p.IsArray(), p.Kind == "argv":
		return "(*)"
	}
	return ""
}

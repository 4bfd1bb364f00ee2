package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/bindings/mpi/table"
)

// A body is the arguments of a call to C, and the statements around it. The C form of an argument x is x_.
type body struct{ before, arguments, after []string }

func (b *body) first(format string, args ...any) {
	b.before = append(b.before, fmt.Sprintf(format, args...))
}

func (b *body) pass(format string, args ...any) {
	b.arguments = append(b.arguments, fmt.Sprintf(format, args...))
}

func (b *body) then(format string, args ...any) {
	b.after = append(b.after, fmt.Sprintf(format, args...))
}

// keep passes the value of an expression that may fail, so that it is worked out before the call.
func (b *body) keep(p table.Parameter, format string, args ...any) {
	b.first("void *%s_ = %s", p.Name, fmt.Sprintf(format, args...))
	b.pass("%s_", p.Name)
}

func (g *generator) convert(r routine, b *body) {
	if r.has("argc") {
		b.pass("0, NULL")
	}
	if r.has("root") && r.hasKind("argv") {
		b.first("bool at_root = is_root(&c, *comm, *root)")
	}
	for rest := r.arguments(); len(rest) > 0; rest = rest[1:] {
		switch p := rest[0]; {
		case p.Kind == "buffer" && r.f08:
			rest = rest[r.convertSection(b, rest):]
		case p.IsHandle():
			r.convertHandles(b, p)
		case isText(p):
			r.convertText(b, p)
		case isProcedure(p):
			b.pass("(%s)%s", g.CType(r.Function, p), p.Name)
		default:
			r.convertOther(b, p)
		}
	}
	if r.f08 && r.hasKind("buffer") && r.has("request") {
		b.then("stage_until(&c, *request)")
	}
}

func (r routine) convertOther(b *body, p table.Parameter) {
	switch {
	case p.Kind == "buffer":
		b.pass("buffer_in_c(%s)", p.Name)
	case p.Kind == "status", p.Kind == "weights":
		b.pass("%s_in_c(%s)", p.Kind, p.Name)
	case p.Name == "array_of_errcodes":
		b.pass("errcodes_in_c(%s)", p.Name)
	case p.Kind == "range":
		b.pass("(int (*)[3])%s", p.Name)
	case p.Name == "buffer_addr" && r.f08:
		b.pass("buffer_addr")
		b.then("*buffer_addr = buffer_in_fortran(*buffer_addr)")
	case p.Name == "buffer_addr": // the standard has it unused, and it may be too small for an address
		b.first("(void)buffer_addr")
		b.pass("&(void *){NULL}")
	case p.Kind == "index" && p.IsArray():
		b.first("*outcount = 0")
		b.pass("%s", p.Name)
		b.then("count_from_one(%s, *outcount)", p.Name)
	case p.Kind == "index":
		b.first("*%s = MPI_UNDEFINED", p.Name)
		b.pass("%s", p.Name)
		b.then("count_from_one(%s, 1)", p.Name)
	case p.Direction == table.In && !p.IsArray() && p.Kind != "value":
		b.pass("*%s", p.Name)
	default:
		b.pass("%s", p.Name)
	}
}

func (r routine) convertHandles(b *body, p table.Parameter) {
	length := r.lengthOf(p)
	switch {
	case p.IsArray():
		b.keep(p, "HANDLES_IN_C(&c, MPI_%s, %s, %s)", p.Kind, p.Name, length)
		if p.Direction != table.In {
			b.then("HANDLES_BACK(%s, %[1]s_, %s)", p.Name, length)
		}
	case p.Direction != table.In, r.Name == "Cancel":
		b.first("MPI_%s %s_ = TO_C(MPI_%[1]s, *%[2]s)", p.Kind, p.Name)
		b.pass("&%s_", p.Name)
		switch p.Direction {
		case table.Out:
			b.then("*%s = TO_FORTRAN(%[1]s_)", p.Name)
		case table.InOut:
			b.then("UPDATE(*%s, %[1]s_)", p.Name)
		}
	default:
		b.pass("TO_C(MPI_%s, *%s)", p.Kind, p.Name)
	}
	if p.Kind == "Request" && (p.Direction == table.InOut || strings.HasPrefix(r.Name, "Request_get_status")) {
		b.first("watch(&c, %s, %s)", p.Name, length)
		if strings.HasPrefix(r.Name, "Start") {
			b.first("restage(&c)")
		} else if r.Name == "Request_free" {
			b.first("refuse_if_staged(&c)")
		}
	}
}

// lengthOf gives the number of handles that may be read.
func (r routine) lengthOf(p table.Parameter) string {
	switch {
	case !p.IsArray():
		return "1"
	case p.Name == "array_of_info":
		return "at_root ? *count : 0"
	case p.Length == "$peers" && p.Name == "sendtypes" && r.f08:
		return "sendbuf_ == MPI_IN_PLACE ? 0 : count_peers(&c, *comm)"
	case p.Length == "$peers" && p.Name == "sendtypes":
		return "buffer_in_c(sendbuf) == MPI_IN_PLACE ? 0 : count_peers(&c, *comm)"
	case p.Length == "$peers":
		return "count_peers(&c, *comm)"
	case p.Length == "$in", p.Length == "$out":
		return fmt.Sprintf("count_neighbours(&c, *comm, %t)", p.Length == "$out")
	}
	return "*" + p.Length
}

func (r routine) convertText(b *body, p table.Parameter) {
	switch {
	case p.Name == "array_of_commands":
		b.keep(p, "at_root ? strings_in_c(&c, %s, %[1]s_length, *count) : NULL", p.Name)
	case p.Kind == "argv":
		b.keep(p, "at_root ? argv_in_c(&c, %s, %[1]s_length) : NULL", p.Name)
	case p.Kind == "argvs":
		b.keep(p, "at_root ? argvs_in_c(&c, %s, %[1]s_length, *count) : NULL", p.Name)
	case p.Direction == table.In:
		keepsIndent := strings.HasSuffix(r.Name, "_set_name") || r.Name == "Add_error_string"
		b.keep(p, "string_in_c(&c, %s, %[1]s_length, %t)", p.Name, keepsIndent)
	default:
		b.keep(p, "borrow(&c, %s + 1)", table.CName(p.Length))
		b.then("if (!c.error) string_back(%s, %[1]s_length, %[1]s_)", p.Name)
	}
}

// convertSection converts the buffer that comes first, and gives the number of further parameters that it has dealt with.
func (r routine) convertSection(b *body, rest []table.Parameter) int {
	p, use := rest[0], "WRITTEN"
	if p.Direction == table.In {
		use = "READ_ONLY"
	}
	if r.outlastsCall() && !r.has("request") {
		use += " | NO_REQUEST"
	}
	// The count of a collective is that of a block, or also that of another buffer.
	counted := len(rest) > 2 && rest[1].Kind == "count" && rest[2].Kind == "Datatype"
	alone := r.Form == 0 && r.Name != "Reduce_local" || r.Target == "Bcast"
	switch {
	case r.Name == "Win_create", strings.Contains(r.Name, "attach"):
		b.keep(p, "memory_in_c(&c, %s)", p.Name)
	case r.has("partitions"):
		b.first("MPI_Count count_ = *count")
		b.first("MPI_Datatype datatype_ = TO_C(MPI_Datatype, *datatype)")
		b.keep(p, "partitions_in_c(&c, %s, *partitions, &count_, &datatype_)", p.Name)
		b.pass("*partitions, count_, datatype_")
		return 3
	case counted && alone:
		b.first("MPI_Count %s_ = *%[1]s", rest[1].Name)
		b.first("MPI_Datatype %s_ = TO_C(MPI_Datatype, *%[1]s)", rest[2].Name)
		b.keep(p, "data_in_c(&c, %s, %s, &%s_, &%s_)", p.Name, use, rest[1].Name, rest[2].Name)
		b.pass("%s_, %s_", rest[1].Name, rest[2].Name)
		return 2
	case r.has("target_rank"):
		b.keep(p, "item_in_c(&c, %s, TO_C(MPI_Datatype, *datatype))", p.Name)
	case r.has("win"), r.has("fh"), slices.Contains([]string{"Free_mem", "Get_address"}, r.Name): // only its address counts
		b.pass("buffer_in_c(%s->base)", p.Name)
	default:
		b.keep(p, "blocks_in_c(&c, %s, %s)", p.Name, use)
	}
	return 0
}

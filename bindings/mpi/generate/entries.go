package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/bindings/mpi/table"
)

func init() { writers = append(writers, writeEntries) }

// writeEntries writes the C function for each of MPI's that is not written by hand, and for each that
// is in Go, the C function go_Name and the Go function that it reaches.
func writeEntries(g *generator) {
	inGo, inC := functionsInGo(), functionsInC()
	header, entries, glue := g.file("forward.h"), g.file("entries.c"), newGlue(g)
	header.line("%s", banner)
	entries.line("%s\n#include \"layer.h\"", banner)
	for i, f := range slices.Concat(g.Functions, g.Private) {
		parameters, name := g.CParameters(f), f.FullName()
		function, _ := goFunction(f)
		takesLarge, hasGo := inGo[function]
		if hasGo {
			number := glue.add(f, takesLarge)
			header.line("enum { GO_%s = %d };\nHIDDEN int go_%[1]s%[3]s;", name, number, parameters)
			entries.line("int go_%s%s { return call_go(%d, %q, (uintptr_t[]){%s}); }",
				name, parameters, number, f.CName(), cmp.Or(arguments(f, "(uintptr_t)"), "0"))
		}
		if i >= len(g.Functions) {
			continue
		}
		header.line("%s sennit_abi_%s%s;", f.CResult(), f.CName(), parameters)
		body := fmt.Sprintf("return go_%s(%s);", name, arguments(f, ""))
		switch same := table.CName(f.Target + strings.TrimPrefix(name, f.Name)); {
		case inC[f.CName()]:
			continue
		case f.Form == 0 && inC[same]:
			body = fmt.Sprintf("return P%s(%s);", same, arguments(f, ""))
		case strings.HasSuffix(name, "_toint"), strings.HasSuffix(name, "_fromint"):
			body = fmt.Sprintf("return (%s)(intptr_t)%s;", f.CResult(), f.Parameters[0].Name)
		case f.Refusal != "":
			body = fmt.Sprintf("%s; return refuse_tool(MPI_%s);", arguments(f, "(void)"), f.Refusal)
		case !hasGo:
			log.Fatalf("%s is in the table, but neither in C nor in Go", f.CName())
		}
		entries.line("DEFINE(%s, %s, %s) { %s }", f.CResult(), f.CName(), parameters, body)
	}
	digest := fmt.Sprintf("%#.7x", sha256.Sum256(append(layout(), glue.Bytes()...)))
	header.line("#define SENNIT_DIGEST %s", digest)
	glue.finish(digest)
}

// arguments lists a function's parameters, each with a prefix.
func arguments(f table.Function, prefix string) string {
	var all []string
	for _, p := range f.Parameters {
		all = append(all, prefix+p.Name)
	}
	return strings.Join(all, ", ")
}

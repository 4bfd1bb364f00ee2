package main

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

// jsonFields lists the path and the JSON type of each value that t encodes.
func jsonFields(path string, t reflect.Type) (fields []string) {
	switch {
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) || t.Kind() == reflect.String:
		return []string{path + " string"}
	case t.Kind() == reflect.Pointer:
		return jsonFields(path, t.Elem())
	case t.Kind() == reflect.Slice:
		return jsonFields(path+"[]", t.Elem())
	case t.Kind() == reflect.Bool:
		return []string{path + " boolean"}
	case t.Kind() == reflect.Float64:
		return []string{path + " number"}
	case t.Kind() >= reflect.Int && t.Kind() <= reflect.Uint64:
		return []string{path + " integer"}
	}
	for field := range t.Fields() {
		switch name, options, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			fields = append(fields, jsonFields(path, field.Type)...)
		case options == "string":
			fields = append(fields, fmt.Sprintf("%s.%s string", path, name))
		case field.IsExported() && name != "-":
			fields = append(fields, jsonFields(path+"."+name, field.Type)...)
		}
	}
	return fields
}

func TestGoldenJSONFields(t *testing.T) {
	pinned := golden.Open(t, "json")
	for name, report := range map[string]any{
		"bench": benchReport{}, "bench --listen": listenReport{}, "info": infoReport{}, "ping": pingReport{}, "status": diagnose.View{},
	} {
		fields := jsonFields("", reflect.TypeOf(report))
		slices.Sort(fields)
		pinned.Want(name, strings.Join(fields, "\n"))
	}
}

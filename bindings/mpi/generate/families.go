package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/bindings/mpi/table"
)

// One Go function serves all of a family, whose members its first argument tells apart.
var (
	attributeFamily = regexp.MustCompile(`^(X_)?(Comm|Type|Win)_(\w+_(?:attr|keyval))$`)
	fileFamily      = regexp.MustCompile(`^(File_i?)((?:read|write)(?:_at)?(?:_all|_shared|_ordered)?)(_begin|_end)?$`)

	objectKinds = map[string]string{"Comm": "commKind", "Type": "typeKind", "Win": "windowKind"}
	fileWays    = strings.NewReplacer("read", "0", "write", "fileWrite", "_at", "|fileAt", "_all", "|fileAll", "_shared", "|fileShared", "_ordered", "|fileShared|fileAll")
)

// goFunction gives the name of the Go function that does f's work, and its first argument if that is not one of f's.
func goFunction(f table.Function) (name string, first []string) {
	if parts := attributeFamily.FindStringSubmatch(f.Target); parts != nil {
		return goName(parts[1] + parts[3]), []string{objectKinds[parts[2]]}
	} else if parts := fileFamily.FindStringSubmatch(f.Target); parts != nil {
		return goName(parts[1] + "access" + parts[3]), []string{fileWays.Replace(parts[2])}
	}
	return goName(f.Target), nil
}

// goCall gives the call of that function. An access to a file always has an offset there.
func goCall(f table.Function, arguments []string) string {
	if r := (routine{Function: f}); r.has("fh") && r.has("count") && !r.has("offset") {
		arguments = slices.Insert(arguments, 1, "0")
	}
	name, first := goFunction(f)
	return name + "(" + strings.Join(append(first, arguments...), ", ") + ")"
}

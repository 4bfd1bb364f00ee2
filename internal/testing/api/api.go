// Package api reads the module's public API, for the checks that keep it stable and the docs true.
package api

import (
	"bytes"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
)

const module = "github.com/sennit-go/sennit"

// Packages are the public ones.
var Packages = []string{module, module + "/call", module + "/cuda", module + "/job", module + "/link", module + "/metrics", module + "/rdma", module + "/stream"}

// NewImporter gives packages as the go command compiles them, in the current directory's module.
func NewImporter() types.Importer {
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		var complaint bytes.Buffer
		list := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path)
		list.Stderr = &complaint
		file, err := list.Output()
		if err != nil {
			return nil, fmt.Errorf("go list: %w: %s", err, &complaint)
		}
		return os.Open(strings.TrimSpace(string(file)))
	})
}

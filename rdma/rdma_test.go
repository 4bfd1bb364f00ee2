package rdma_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestOnlyThisPackageBringsCgo(t *testing.T) {
	withCgo := func(packages ...string) string {
		list := exec.Command("go", append([]string{"list", "-deps", "-f", "{{if and .CgoFiles (not .Standard)}}{{.ImportPath}}{{end}}"}, packages...)...)
		list.Env = append(list.Environ(), "CGO_ENABLED=1", "GOOS=linux")
		said, err := list.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, said)
		}
		return strings.TrimSpace(string(said))
	}
	if core, ours := withCgo("..", "../job"), withCgo("."); core != "" || !strings.HasSuffix(ours, "/verbs") {
		t.Errorf("sennit and job have cgo in %q, and rdma in %q", core, ours)
	}
}

//go:build cgo

package fakecuda

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestStandInIsStrict(t *testing.T) {
	dir := t.TempDir()
	library, err := Build(dir)
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(dir, "strict")
	cc := exec.Command("cc", "-Wall", "-Wextra", "-Werror", "-pthread", "-o", program, "testdata/strict.c", library, "-Wl,-rpath,"+dir)
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, check := range []string{"touch", "late", "order", "reuse", "fault", "ipc"} {
		t.Run(check, func(t *testing.T) {
			if out, err := exec.CommandContext(t.Context(), program, check).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
		})
	}
}

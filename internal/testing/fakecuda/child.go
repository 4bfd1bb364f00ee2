package fakecuda

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

// WithDriver reports whether this process has the stand-in driver. If not, it runs the test in one that does.
func WithDriver(t *testing.T) bool {
	const variable = "SENNIT_TEST_STAND_IN"
	if os.Getenv(variable) != "" {
		return true
	}
	dir := t.TempDir()
	if _, err := Build(dir); err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=2m", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"=1", "LD_LIBRARY_PATH="+dir)
	if out, err := child.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

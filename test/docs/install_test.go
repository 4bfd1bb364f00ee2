package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// This follows the README's steps to install, with this checkout for the clone, and runs its first
// program in a module outside. The manual's page on installing must give the same steps.
func TestInstall(t *testing.T) {
	blocks := readManual(t).blocks
	block := func(start string) string {
		at := slices.IndexFunc(blocks, func(s snippet) bool { return s.page == "README.md" && strings.HasPrefix(s.text, start) })
		if at < 0 {
			t.Fatalf("no block of README.md starts with %q", start)
		}
		return blocks[at].text
	}
	page := read(t, "docs/start/install.md")
	for step := range strings.Lines(block("git clone")) {
		if !strings.HasPrefix(step, "#") && !strings.Contains(page, step) {
			t.Errorf("docs/start/install.md lacks the README's step %q", step)
		}
	}
	checkout, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	outside := t.TempDir()
	if err := os.WriteFile(filepath.Join(outside, "main.go"), []byte(block("// Pair")), 0o600); err != nil {
		t.Fatal(err)
	}
	steps := strings.NewReplacer(
		"git clone GIT_URL sennit", "go mod init outside",
		"-C sennit", `-C "$1"`,
		"/path/to/sennit", `"$1"`,
		// Offline, tidy may lack the modules that only tests import.
		"go mod tidy", "export GOPROXY=off GOSUMDB=off; go mod tidy -e",
	).Replace(block("git clone"))

	shell := exec.CommandContext(t.Context(), "sh", "-ec", steps+`go build
		env -i HOME="$PWD" ./outside
		env -i HOME="$PWD" ./sennit --help`, "sh", checkout)
	shell.Dir, shell.Env = outside, append(os.Environ(), "GOBIN="+outside, "GOWORK=off")
	output, err := shell.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "hello over ") {
		t.Errorf("%v: %s", err, output)
	}
}

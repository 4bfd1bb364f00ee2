package settings

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/golden"
)

func TestGoldenSecretFile(t *testing.T) {
	isolate(t)
	pinned := golden.Open(t, "secret")
	config, err := os.UserConfigDir()
	must(t, err)
	path := filepath.Join(config, pinned.Text("path"))
	resolved(t, Given{})
	made, err := os.ReadFile(path)
	if err != nil || !regexp.MustCompile(pinned.Text("form of a new one")).Match(made) {
		t.Errorf("the new file has %q: %v", made, err)
	}
	must(t, os.WriteFile(path, []byte(pinned.Text("line")+"\n"), 0o600))
	if got := resolved(t, Given{}).Secret; string(got) != pinned.Text("line") {
		t.Errorf("the secret is %q", got)
	}
}

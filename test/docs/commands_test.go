package docs

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	word       = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	separator  = regexp.MustCompile(` (&&|\||;|>|2>) `)
	assignment = regexp.MustCompile(`^(\$|[A-Z_]+=.*)$`) // or a prompt
	subcommand = regexp.MustCompile(`^[a-z-]+$`)         // not as in the message "sennit run: ..."
	variable   = regexp.MustCompile(`SENNIT_[A-Z_]*[A-Z]\b`)
)

// commands gives the words of each simple command in a piece of shell.
func commands(text string) (all [][]string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		line, _, _ = strings.Cut(line, " #")
		for _, command := range separator.Split(strings.Replace(line, "go run ./cmd/sennit", "sennit", 1), -1) {
			var words []string
			for _, w := range word.FindAllString(command, -1) {
				if words != nil || !assignment.MatchString(w) {
					words = append(words, strings.Trim(w, `'"`))
				}
			}
			if len(words) > 1 {
				all = append(all, words)
			}
		}
	}
	return all
}

func TestCommandsExist(t *testing.T) {
	sennit := filepath.Join(t.TempDir(), "sennit")
	if output, err := exec.Command("go", "build", "-o", sennit, root+"/cmd/sennit").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	m, makefile, parsed := readManual(t), read(t, "Makefile"), map[string]bool{}
	for _, s := range slices.Concat(m.blocks, m.spans) {
		if s.language != "sh" && s.language != "" {
			continue
		}
		for _, words := range commands(s.text) {
			switch line := strings.Join(words, " "); {
			case filepath.Base(words[0]) == "sennit" && subcommand.MatchString(words[1]) && !parsed[line]:
				parsed[line] = true
				// With --help first, the command parses all its flags and then does nothing.
				output, err := exec.Command(sennit, slices.Insert(words[1:], 1, "--help")...).CombinedOutput()
				onlyNamed := s.language == "" && strings.Contains(string(output), "flag needs an argument")
				if err != nil && !onlyNamed {
					t.Errorf("%v: %s: %s", s, line, output)
				}
			case words[0] == "make" && !strings.Contains(makefile, "\n"+words[1]+":"):
				t.Errorf("%v: the Makefile has no target %s", s, words[1])
			case words[0] == "go" || words[0] == "python":
				for _, path := range words {
					if !strings.HasPrefix(path, "./") && !strings.HasPrefix(path, "bench/") {
						continue
					}
					if _, err := os.Stat(filepath.Join(root, strings.TrimSuffix(path, "..."))); err != nil {
						t.Errorf("%v: %s: %v", s, line, err)
					}
				}
			}
		}
	}
	if len(parsed) == 0 {
		t.Error("no sennit command was found")
	}
}

func TestVariablesExist(t *testing.T) {
	known := map[string]bool{}
	for _, dir := range []string{"internal", "bindings"} {
		err := fs.WalkDir(os.DirFS(root), dir, func(path string, _ fs.DirEntry, err error) error {
			if slices.Contains([]string{".go", ".py", ".c"}, filepath.Ext(path)) && !strings.Contains(path, "test") {
				for _, name := range variable.FindAllString(read(t, path), -1) {
					known[name] = true
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	m := readManual(t)
	for _, s := range slices.Concat(m.blocks, m.spans) {
		for _, name := range variable.FindAllString(s.text, -1) {
			if !known[name] {
				t.Errorf("%v: nothing reads or sets %s", s, name)
			}
		}
	}
}

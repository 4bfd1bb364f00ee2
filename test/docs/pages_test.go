package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

// A snippet is a piece of a page, and the place where it starts.
type snippet struct {
	page     string
	line     int
	language string // of a fenced block
	text     string
}

func (s snippet) String() string { return fmt.Sprintf("%s:%d", s.page, s.line) }

// A manual is all the pages, in pieces. Blocks are fenced or indented, and spans are in backquotes.
type manual struct{ prose, blocks, spans []snippet }

var span = regexp.MustCompile("`([^`]+)`")

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func readManual(t *testing.T) (m manual) {
	for _, page := range append(docsPages(t), "README.md", "CONTRIBUTING.md") {
		m.add(page, read(t, page))
	}
	return m
}

// docsPages lists the pages in docs and in every folder below it.
func docsPages(t *testing.T) (pages []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(root), "docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			pages = append(pages, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// add cuts a page into blocks and paragraphs.
func (m *manual) add(page, text string) {
	lines := strings.Split(text, "\n")
	for at := 0; at < len(lines); at++ {
		s := snippet{page: page, line: at + 1}
		take := func(while func(line string) bool) {
			for ; at < len(lines) && while(lines[at]); at++ {
				s.text += lines[at] + "\n"
			}
		}
		if language, fenced := strings.CutPrefix(strings.TrimSpace(lines[at]), "```"); fenced {
			s.language, s.line, at = language, s.line+1, at+1
			take(func(line string) bool { return strings.TrimSpace(line) != "```" })
			m.blocks = append(m.blocks, s)
			continue
		}
		take(func(line string) bool { return line != "" && !strings.HasPrefix(strings.TrimSpace(line), "```") })
		if at < len(lines) && lines[at] != "" {
			at-- // a fence ended the paragraph
		}
		if strings.HasPrefix(s.text, "    ") {
			m.blocks = append(m.blocks, s)
			continue
		}
		m.prose = append(m.prose, s)
		for _, code := range span.FindAllStringSubmatch(s.text, -1) {
			m.spans = append(m.spans, snippet{page: page, line: s.line, text: strings.ReplaceAll(code[1], "\n", " ")})
		}
	}
}

func TestEveryLanguageIsCovered(t *testing.T) {
	for _, block := range readManual(t).blocks {
		switch block.language {
		case "go", "sh", "": // in this package
		case "python": // in bindings/python/tests/test_docs.py
		case "yaml": // a Kubernetes manifest, of which only the variables are checked
		default:
			t.Errorf("%v: no test covers samples in %s", block, block.language)
		}
	}
}

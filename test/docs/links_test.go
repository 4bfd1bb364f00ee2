package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksResolve(t *testing.T) {
	prose, anchors, links := readManual(t).prose, map[string]bool{}, 0
	for _, s := range prose {
		if heading, _, _ := strings.Cut(s.text, "\n"); strings.HasPrefix(heading, "#") {
			words := strings.TrimSpace(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""))
			anchors[s.page+"#"+strings.ReplaceAll(words, " ", "-")] = true
		}
	}
	for _, s := range prose {
		for _, found := range link.FindAllStringSubmatch(span.ReplaceAllString(s.text, ""), -1) {
			if strings.Contains(found[1], "://") {
				continue
			}
			links++
			path, anchor, anchored := strings.Cut(found[1], "#")
			target := s.page
			if path != "" {
				target = filepath.Join(filepath.Dir(s.page), path)
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil || !filepath.IsLocal(target) {
				t.Errorf("%v: there is no %s in the repository", s, target)
			} else if anchored && !anchors[target+"#"+anchor] {
				t.Errorf("%v: %s has no heading #%s", s, target, anchor)
			}
		}
	}
	if links == 0 {
		t.Error("no link was found")
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	text := read(t, index)
	for _, page := range docsPages(t) {
		if page != index && !strings.Contains(text, "]("+strings.TrimPrefix(page, "docs/")+")") {
			t.Errorf("%s has no link to %s", index, page)
		}
	}
}

package docs

import (
	"strings"
	"testing"
)

// The functions that the guide to jobs shows are those of the examples, whose tests run them.
func TestTheJobGuideQuotesTheExamples(t *testing.T) {
	examples, excerpts := read(t, "examples/train/main.go")+read(t, "examples/manager/main.go"), 0
	for _, block := range readManual(t).blocks {
		if block.page == "docs/guides/jobs.md" && strings.HasPrefix(block.text, "func ") {
			if excerpts++; !strings.Contains(examples, block.text) {
				t.Errorf("%v: neither examples/train nor examples/manager has this code", block)
			}
		}
	}
	if excerpts == 0 {
		t.Error("no function was found")
	}
}

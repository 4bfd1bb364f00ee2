package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

var appfileWord = regexp.MustCompile(`#.*|(?:[^\s'"]+|'[^']*'|"[^"]*")+|['"]`)
var quoted = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)

// parseAppfile reads each line as a section. Quotes keep words together, and nothing is expanded.
func (r *runOptions) parseAppfile(c *cobra.Command) error {
	path := r.appfile
	if r.section.args != nil || r.sections != nil {
		return fmt.Errorf("the programs are in %s, so the command line can name none", path)
	}
	text, err := hostfile.ReadText(path)
	if err != nil {
		return err
	}
	r.globalDir, r.section.ownDir = cmp.Or(r.section.ownDir, r.globalDir), "" // a -wdir beside the file applies to all its lines
	number := 0
	var words []string
	for line := range strings.Lines(text + "\n\n") {
		number++
		line, continued := strings.CutSuffix(strings.TrimSpace(line), `\`)
		for _, word := range appfileWord.FindAllString(line, -1) {
			if word == `'` || word == `"` {
				return fmt.Errorf("%s, line %d: a quote is not closed", path, number)
			} else if word[0] != '#' {
				words = append(words, quoted.ReplaceAllString(word, "$1$2"))
			}
		}
		if continued || len(words) == 0 {
			continue
		}
		if r.section.args != nil {
			r.endSection()
		}
		if words[len(words)-1] == ":" {
			words = words[:len(words)-1]
		}
		if err := r.parse(c, words); err != nil {
			return fmt.Errorf("%s, line %d: %w", path, number, err)
		} else if r.appfile != path {
			return fmt.Errorf("%s, line %d: it cannot name another such file", path, number)
		}
		words = nil
	}
	if len(r.section.args) == 0 {
		return fmt.Errorf("%s must end with a program", path)
	}
	return nil
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

// parse reads the sections of a command line. The flag package cannot by itself: MPI's launchers have
// long flags with one dash, and flags with two values.
func (r *runOptions) parse(c *cobra.Command, words []string) (err error) {
	for len(words) > 0 {
		switch word := words[0]; {
		case word == "--":
			r.section.args, words = words[1:], nil
		case word == ":":
			if r.section.args == nil || len(words) == 1 {
				return errors.New(`":" stands between two programs, and one is missing; to pass it to a program, write -- before that`)
			}
			r.endSection()
			words = words[1:]
		case len(word) > 1 && word[0] == '-':
			if words, err = r.parseFlag(c, words); err != nil {
				return err
			}
		default:
			end := slices.Index(words, ":")
			if end < 0 {
				end = len(words)
			}
			r.section.args, words = words[:end], words[end:]
		}
	}
	return nil
}

func (r *runOptions) endSection() { r.sections, r.section = append(r.sections, r.section), section{} }

// shortFlags matches one or more of the command's own one-letter flags, as in -n4 or -lx NAME.
var shortFlags = regexp.MustCompile(`(?s)^-[lh]*(?:([nxH])|n[=\d].*|[xH].+|l=.*)?$`)

// parseFlag reads one flag and its values, and gives the words that follow.
func (r *runOptions) parseFlag(c *cobra.Command, words []string) (rest []string, err error) {
	typed, value, hasValue := strings.Cut(words[0], "=")
	name := strings.TrimPrefix(typed[1:], "-")
	own := c.Flags().Lookup(name)
	if f, known := mpiFlags[name]; known && (own == nil || typed[1] != '-') {
		rest = words[1:]
		if hasValue {
			rest = append([]string{value}, rest...)
		}
		count := f.values
		if f.assigns && len(rest) > 0 && strings.Contains(rest[0], "=") {
			count = 1
		}
		switch {
		case f.refusal != "":
			return nil, fmt.Errorf("%s is not supported: %s", typed, f.refusal)
		case count == 0 && hasValue:
			return nil, fmt.Errorf("%s takes no value", typed)
		case count > len(rest):
			return nil, fmt.Errorf("flag needs an argument: %s", typed)
		}
		if err := f.apply(r, rest[:count]); err != nil {
			return nil, fmt.Errorf("%s: %w", typed, err)
		}
		return rest[count:], nil
	}
	flag, takesNext := []string{words[0]}, false
	if own != nil {
		flag[0], takesNext = "--"+name+words[0][len(typed):], !hasValue && own.NoOptDefVal == ""
	} else if short := shortFlags.FindStringSubmatch(words[0]); short != nil {
		takesNext = short[1] != ""
	} else {
		return nil, fmt.Errorf("unknown flag: %s", typed)
	}
	if takesNext && len(words) > 1 {
		flag = append(flag, words[1])
	}
	return words[len(flag):], c.Flags().Parse(flag)
}

func parseCount(what, text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > hostfile.MostPlacedRanks {
		return 0, fmt.Errorf("%s is %s, but accepts 1 to %d", what, text, hostfile.MostPlacedRanks)
	}
	return n, nil
}

// countFlag accepts a number from 0 to most.
func countFlag(name string, most int, into *int) func(string) error {
	return func(text string) (err error) {
		if *into, err = strconv.Atoi(text); err != nil || *into < 0 || *into > most {
			return fmt.Errorf("%s is %s, but accepts 0 to %d", name, text, most)
		}
		return nil
	}
}

func (r *runOptions) setSize(text string) (err error) {
	r.section.size, err = parseCount("-n", text)
	return err
}

func (r *runOptions) setHostfile(path string) error {
	r.section.hostfile = path
	if path == "" {
		return errors.New("--hostfile needs a value")
	}
	return nil
}

// durationFlag takes a bare number as seconds, as Open MPI does.
func durationFlag(name string, into *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *into, err = time.ParseDuration(text); err != nil && strings.Trim(text, "0123456789.") == "" {
			*into, err = time.ParseDuration(text + "s")
		}
		if err != nil || *into < 0 {
			return fmt.Errorf("%s is %s, but accepts a duration that is not negative, such as 90s", name, text)
		}
		return nil
	}
}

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

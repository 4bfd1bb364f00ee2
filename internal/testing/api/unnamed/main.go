// Unnamed reads apidiff's list of incompatible changes, and prints those that the newest section of
// a changelog does not name under "Breaking API changes".
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"regexp"
	"strings"
)

func main() {
	changelog, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	changes, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(unnamed(string(changelog), string(changes)))
}

var receiver = strings.NewReplacer("(*", "", "(", "", ")", "")

// unnamed takes lines such as "- ./job.(*Group).Leave: removed", which `job.Group.Leave` or
// `Group.Leave` would name.
func unnamed(changelog, changes string) (left string) {
	_, newest, _ := strings.Cut(changelog, "\n## ")
	newest, _, _ = strings.Cut(newest, "\n## ")
	_, newest, _ = strings.Cut(newest, "\n### Breaking API changes\n") // a mention elsewhere is for another reason
	newest, _, _ = strings.Cut(newest, "\n### ")
	for line := range strings.Lines(changes) {
		subject, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "- "), ": ")
		subject, _, _ = strings.Cut(subject, ", ") // "method set of"
		name, qualifier := receiver.Replace(path.Base(subject)), "sennit"
		if strings.HasPrefix(subject, "./") {
			qualifier, name, _ = strings.Cut(name, ".")
		}
		named := regexp.MustCompile("`(" + regexp.QuoteMeta(qualifier) + `\.)?` + regexp.QuoteMeta(name) + "`")
		if subject != "" && !named.MatchString(newest) {
			left += line
		}
	}
	return left
}

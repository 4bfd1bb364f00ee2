package hostfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const mostFileBytes = 8 << 20

// plain makes every line end a newline. It also drops what an editor does not show: the byte-order
// marks of files that were joined, zero-width spaces, and DOS's end of file.
var plain = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u200b", "", "\x1a", "")

var errEncoding = errors.New("the text is not UTF-8, or UTF-16 with a byte-order mark: save the file as UTF-8")

// ReadText gives the text of a file of up to 8 MiB, with plain line ends.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // it was only read
	data, err := io.ReadAll(io.LimitReader(file, mostFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > mostFileBytes {
		return "", fmt.Errorf("%s has more than %d MiB, too much for a list of hosts or programs", path, mostFileBytes>>20)
	}
	return decode(path, data)
}

func decode(path string, data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	text := plain.Replace(string(data))
	if before, _, found := strings.Cut(text, "\x00"); found { // no host, flag or argument can hold one
		return "", fmt.Errorf("%s, line %d: it has a zero byte, so %w", path, 1+strings.Count(before, "\n"), errEncoding)
	}
	return text, nil
}

// parseLines passes each line to add, without its comment, and puts the file and line in any error.
func parseLines(path, text string, add func(all *tally, line string) error) ([]Host, error) {
	var all tally
	number := 0
	for line := range strings.Lines(text) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if strings.ContainsRune(line, utf8.RuneError) {
			return nil, fmt.Errorf("%s, line %d: %w", path, number, errEncoding)
		}
		if err := add(&all, line); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, number, err)
		}
	}
	if len(all.hosts) == 0 {
		return nil, fmt.Errorf("%s names no host", path)
	}
	return all.hosts, nil
}

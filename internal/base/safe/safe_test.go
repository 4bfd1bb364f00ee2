package safe

import "testing"

func TestOnlyPrintableTextIsLeft(t *testing.T) {
	for _, c := range [][2]string{
		{Printable("größe 5"), "größe 5"},
		{Printable("a\x1b[2J\n\u202e\xff"), "a?[2J???"},
		{Printable("a\n\tb", '\n'), "a\n?b"},
		{Clip("größe", 3), "gr?"},
		{Clip("a\r", 9), "a?"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

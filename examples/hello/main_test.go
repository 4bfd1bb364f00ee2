package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/examples/internal/jobtest"
)

func TestMain(m *testing.M) { jobtest.Main(m, main) }

func TestEachRankSaysHello(t *testing.T) {
	for _, ranks := range []int{1, 5} {
		var want []string
		for rank := range ranks {
			want = append(want, fmt.Sprintf("hello from rank %d of %d; the ranks add up to %d\n", rank, ranks, ranks*(ranks-1)/2))
		}
		o := jobtest.Run(t, ranks, "")
		if o.Status != 0 || o.Stderr != "" || !slices.Equal(slices.Sorted(strings.Lines(o.Stdout)), want) {
			t.Errorf("%d ranks gave %+v", ranks, o)
		}
	}
}

func TestTheReadmeShowsIt(t *testing.T) {
	source, err := os.ReadFile("main.go")
	if err != nil {
		t.Fatal(err)
	}
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Contains(readme, []byte("```go\n"+string(source[bytes.Index(source, []byte("func main")):])+"```\n")) {
		t.Error("the example in README.md differs from main.go")
	}
}

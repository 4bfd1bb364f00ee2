package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A guide shows a whole program, and then a block that starts with "$ go run ." and has its output.
func TestProgramsPrintWhatThePagesShow(t *testing.T) {
	blocks, programs := readManual(t).blocks, 0
	for at, block := range blocks {
		want, isOutput := strings.CutPrefix(block.text, "$ go run .\n")
		if !isOutput {
			continue
		}
		programs++
		t.Run(block.page, func(t *testing.T) {
			if got := runProgram(t, blocks[at-1].text); got != want {
				t.Errorf("%v: the program printed %q, not %q", block, got, want)
			}
		})
	}
	if programs == 0 {
		t.Error("no program with its output was found")
	}
}

// runProgram builds a program against this checkout, and runs it with a home directory of its own.
func runProgram(t *testing.T, source string) string {
	t.Helper()
	home := t.TempDir()
	file, binary := filepath.Join(home, "main.go"), filepath.Join(home, "program")
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("go", "build", "-o", binary, file).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	program := exec.CommandContext(t.Context(), binary)
	program.Env = []string{"HOME=" + home}
	output, err := program.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheCommittedKernelsAreCurrent(t *testing.T) {
	for name, want := range generate() {
		if got, err := os.ReadFile(filepath.Join("..", name)); err != nil || string(got) != want {
			t.Errorf("%s is not what the table gives (%v): run go generate in package vector", name, err)
		}
	}
}

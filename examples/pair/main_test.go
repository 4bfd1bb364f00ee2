package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if os.Getenv("TEST_AS_PAIR") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestItRuns(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = []string{"TEST_AS_PAIR=1", "HOME=" + t.TempDir()} // the two share the secret file made there
	want := "hello over tcp\n"
	if runtime.GOOS == "linux" {
		want = "hello over shm\n"
	}
	if output, err := cmd.CombinedOutput(); err != nil || string(output) != want {
		t.Errorf("got %q, %v; want %q", output, err, want)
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
	if !bytes.Contains(readme, []byte("```go\n"+string(source)+"```\n")) {
		t.Error("the example in README.md differs from main.go")
	}
}

package run

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func wantDribbled(t *testing.T, text string, ranks, copies int, label bool) {
	t.Helper()
	got, want := map[string]int{}, map[string]int{}
	for line := range strings.Lines(text) {
		got[line]++
	}
	for rank := range ranks {
		for _, size := range dribbledBytes {
			line := strings.Repeat(fmt.Sprint(rank), size) + "\n"
			if label {
				line = fmt.Sprintf("[%d] %s", rank, line)
			}
			want[line] += copies
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("the lines are not those written: %d different ones, want %d", len(got), len(want))
	}
}

func TestLinesStayWhole(t *testing.T) {
	apart := command(t, "-n", "8", self, "play", "dribble").want(0, "\n")
	wantDribbled(t, apart.stdout.String(), 8, 1, false)
	wantDribbled(t, apart.stderr.String(), 8, 1, false)

	together := command(t, "-n", "8", "--label", self, "play", "dribble")
	together.Stderr = together.Stdout
	wantDribbled(t, together.want(0).stdout.String(), 8, 2, true)
}

func TestUnfinishedLinesAreNotJoined(t *testing.T) {
	if got := command(t, "-n", "3", "printf", "abc").want(0).stdout.String(); got != "abc\nabc\nabc\n" {
		t.Errorf("got %q", got)
	}
}

func noise() []byte {
	data := make([]byte, 5<<20)
	_, _ = rand.Read(data) // it never fails
	return append(data, bytes.Repeat([]byte("one long line"), 300_000)...)
}

func TestInputGoesToRankZeroAndComesBackUnchanged(t *testing.T) {
	data := noise()
	l := command(t, "-n", "3", "sh", "-c", `if [ $SENNIT_RANK = 0 ]; then cat; else wc -c >&2; fi`)
	l.Stdin = bytes.NewReader(data)
	l.want(0, "0\n")
	if l.stdout.String() != string(data) || strings.Join(strings.Fields(l.stderr.String()), " ") != "0 0" {
		t.Errorf("%d of %d bytes came back, and the others read %v", len(l.stdout.String()), len(data), &l.stderr)
	}
}

func TestUnreadInputIsLeft(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input")
	must(t, os.WriteFile(path, []byte("first\nsecond\n"), 0o600))
	file, err := os.Open(path)
	must(t, err)
	l := command(t, "-n", "1", "sh", "-c", "read line; echo $line")
	l.Stdin = file
	l.want(0).prints("first")
	if rest, err := io.ReadAll(file); err != nil || string(rest) != "second\n" {
		t.Errorf("left %q, %v", rest, err)
	}
	must(t, file.Close())
}

func TestReaderThatLeavesEndsTheJob(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	l := command(t, "-n", "2", "yes")
	l.Stdout = w
	l.start()
	must(t, w.Close())
	_, err = r.Read(make([]byte, 1))
	must(t, err)
	must(t, r.Close())
	if l.want(-1); !strings.Contains(l.ProcessState.String(), "broken pipe") {
		t.Errorf("the launcher ended with %v", l.ProcessState)
	}
}

func TestOutputThatCannotBeWrittenFailsTheJob(t *testing.T) {
	readOnly, err := os.Open(os.DevNull)
	must(t, err)
	l := command(t, "-n", "2", "echo", "result")
	l.Stdout = readOnly
	l.want(1, "output was lost")
	must(t, readOnly.Close())
}

func TestProgressBarShowsWhileItRuns(t *testing.T) {
	const bar = `[ $SENNIT_RANK = 1 ] || exit 0; while :; do printf '\rbusy'; sleep 0.02; done`
	for flag, want := range map[string]string{"--label=false": "\rbusy\rbusy", "--label": "\r[1] busy\r[1] busy"} {
		l := command(t, "-n", "2", flag, "sh", "-c", bar).start()
		l.stdout.await(t, want, 1)
		must(t, l.Process.Signal(os.Interrupt))
		l.want(130, "interrupted")
	}
	if got := command(t, "-n", "1", "-l", "printf", `a\r\nb\r\n`).want(0).stdout.String(); got != "[0] a\r\n[0] b\r\n" {
		t.Errorf("got %q", got)
	}
}

package run

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func TestRanksKnowTheirPlace(t *testing.T) {
	var want []string
	for rank := range 256 {
		want = append(want, fmt.Sprintf("%d %d 256", rank, rank))
	}
	command(t, "-n", "256", "sh", "-c", "echo $SENNIT_RANK $SENNIT_LOCAL_RANK $SENNIT_SIZE").
		with("SENNIT_RANK=9", "SENNIT_LOCAL_RANK=9", "SENNIT_SIZE=10").want(0).prints(want...)
}

func TestSizeDefaultsToTheSlots(t *testing.T) {
	command(t, "echo", "x").want(0).prints(slices.Repeat([]string{"x"}, runtime.NumCPU())...)
	command(t, "--host", "localhost:2,127.0.0.1", "sh", "-c", "echo $SENNIT_RANK $SENNIT_LOCAL_RANK").want(0).prints("0 0", "1 1", "2 2")
}

func TestArgumentsArriveAsTyped(t *testing.T) {
	value := strings.Join(awkward, ",")
	command(t, append([]string{"-n", "1", "-x", "AWKWARD=" + value, self, "play", "args"}, awkward...)...).
		want(0).prints(fmt.Sprintf("%q %q", awkward, value))
}

func TestSecret(t *testing.T) {
	show := func(env ...string) string {
		l := command(t, "-n", "1", "sh", "-c", `printf %s "$SENNIT_SECRET"`).with(env...).want(0)
		if left, _ := os.ReadDir(l.Dir); len(left) > 0 {
			t.Errorf("it left %v in the home directory", left)
		}
		return l.stdout.String()
	}
	if first, second := show(), show(); len(first) < 52 || first == second { // 5 bits a character
		t.Errorf("two jobs had %q and %q", first, second)
	}
	if own, none := show("SENNIT_SECRET="+testkit.Secret), show("SENNIT_AUTH=none"); own != testkit.Secret || none != "" {
		t.Errorf("a given secret became %q, and none %q", own, none)
	}
}

func TestDirectory(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "file"), []byte("found\n"), 0o600))
	command(t, "-n", "1", "--dir", dir, "cat", "file").want(0).prints("found")
	command(t, "-n", "1", "--dir", "absent", "true").want(1, "absent", "no such file")
	command(t, "-n", "2", "--dir", dir, "./file").want(126, `cannot run "./file": permission denied`)
}

func TestProgramThatCannotRunIsReportedOnce(t *testing.T) {
	l := command(t, "-n", "8", "--keep-going", "no-such-program").want(127, `"no-such-program"`)
	if lines := strings.Count(l.stderr.String(), "\n"); lines != 1 {
		t.Errorf("%d lines:\n%v", lines, &l.stderr)
	}
	command(t, "-n", "1", "--dir", filepath.Dir(sennit), "-x", "PATH=/absent", "sennit").want(127, `write "./sennit"`)
}

func TestDryRunContactsNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "hosts")
	must(t, os.WriteFile(file, []byte("n[1-2].invalid:1\nme@far.invalid port=2200 slots=4\n"), 0o600))
	command(t, "--dry-run", "--ssh", "false", "--hostfile", file, "-n", "3", "echo", "ran").
		want(0).prints("rank 0 n1.invalid", "rank 1 n2.invalid", "rank 2 me@far.invalid port=2200")

	must(t, os.WriteFile(file, []byte("a.invalid\nb.invalid\n"), 0o600))
	command(t, "--dry-run", "--hostfile", file, "-n", "1").want(0).prints("rank 0 a.invalid")
	command(t, "--dry-run", "--hostfile", file, "-n", "2").want(0, "a real run asks")

	must(t, os.WriteFile(file, []byte("a.invalid\nb.invalid slots=many\n"), 0o600))
	command(t, "--dry-run", "--hostfile", file).want(2, file+", line 2", `"many"`).prints()
}

func TestMistakesAreNamed(t *testing.T) {
	for line, phrase := range map[string]string{
		"":                                  "a program to run is missing",
		"-n 0 true":                         "-n is 0",
		"-n 99999999 true":                  "accepts 1 to",
		"--timeout -1s true":                "--timeout is -1s",
		"--dry-run --host=":                 "a host name is missing",
		"--dry-run --host -v":               `"-v" is not a host name`,
		"--dry-run --host n[1-9999999]":     "65536",
		"--dry-run --host a --hostfile b":   "cannot both",
		"--hostfile absent true":            "absent: no such file",
		"-x ABSENT true":                    `"ABSENT", which is not set`,
		"-x SENNIT_SECRET=seen-by-all true": "set it in the environment",
	} {
		command(t, strings.Fields(line)...).want(2, phrase, "--help").prints()
	}
	command(t, "echo", "ran").with("SENNIT_BUFFER=lots").want(1, `SENNIT_BUFFER is "lots"`).prints()
}

func TestSupervisorOfAnotherVersionIsRefused(t *testing.T) {
	ssh := filepath.Join(t.TempDir(), "ssh")
	must(t, os.WriteFile(ssh, []byte("echo 'sennit supervisor, protocol 0'; cat >/dev/null"), 0o600))
	command(t, "--ssh", "sh "+ssh, "--host", "old.invalid", "true").want(1, "old.invalid", "install the same version")
}

func TestScriptThatCannotRunIsExplained(t *testing.T) {
	for _, c := range []struct {
		typed, text string
		mode        os.FileMode
		status      int
		phrase      string
	}{
		{"job.py", "", 0o600, 127, `write "python job.py"`},
		{"./job.py", "", 0o600, 126, "chmod +x"},
		{"./job.py", "#! /absent/python9 -u\n", 0o700, 127, `interpreter "/absent/python9"`},
		{"./job.py", "#!/etc/passwd\n", 0o700, 126, `interpreter "/etc/passwd": permission denied`},
		{"./job.py", "#!/bin/sh\r\n", 0o700, 126, `"/bin/sh\r", has a carriage return`},
		{"./job.py", "#!/usr/bin/env sh\r\n", 0o700, 126, "CRLF"},
		{"./job.py", "\ufeff#!/bin/sh\n", 0o700, 126, "byte-order mark"},
		{"./job.py", "echo ran\n", 0o700, 126, "needs a first line"},
	} {
		l := command(t, "-n", "2", c.typed)
		write(t, l.Dir, "job.py", c.text, c.mode)
		l.want(c.status, c.phrase).prints()
	}
}

func TestMisspeltSettingIsNamed(t *testing.T) {
	l := command(t, "-n", "2", "-x", "SENNIT_TRANSPORT=tcp", "true").with("SENNIT_SECERT="+testkit.Secret).
		want(0, "SENNIT_TRANSPORT is not a setting; the nearest is SENNIT_TRANSPORTS", "SENNIT_SECERT")
	if text := l.stderr.String(); strings.Count(text, "\n") != 2 || strings.Contains(text, testkit.Secret) {
		t.Errorf("got %s", text)
	}
	command(t, "-n", "2", sennit, "run", "-n", "2", "sh", "-c", "echo $SENNIT_RANK").want(0).prints("0", "0", "1", "1")
}

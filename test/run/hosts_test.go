package run

import (
	"os"
	"path/filepath"
	"testing"
)

// fakeSSH runs the command here, with a login's bare environment and the host's name in AT.
const fakeSSH = `#!/bin/sh
printf '%s\n' "$*" >>"$0.log"
while [ "$1" != -- ]; do shift; done
cd /
exec env -i PATH=/usr/bin:/bin GORACE=atexit_sleep_ms=0 AT="$2" sh -c "$3"
`

func write(t *testing.T, dir, name, text string, mode os.FileMode) string {
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), mode))
	return path
}

// remote is a launch whose other hosts are all this one, and talk only on the loopback.
func remote(t *testing.T, args ...string) *launch {
	l := command(t, args...)
	write(t, l.Dir, "ssh", fakeSSH, 0o700)
	return l.with("PATH="+l.Dir+":"+os.Getenv("PATH"), "SENNIT_INTERFACES=lo", "SENNIT_ADVERTISE=127.0.0.1")
}

package launch

import (
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

// remoteCommand is all that a remote login shell gets to interpret, and it never varies. It reads
// two places to look for sennit from its input.
const remoteCommand = `exec sh -c 'IFS= read -r a; IFS= read -r b; for p in "$a" "$b"; do ` +
	`if command -v "$p" >/dev/null; then exec "$p" ` + SupervisorCommand + `; fi; done; exit 127'`

// isLocal says whether ranks for this login start without ssh. It goes by the name alone.
func (j *Job) isLocal(l hostfile.Login) bool {
	self, _ := os.Hostname() // if it fails, the fixed names still count
	short, _, _ := strings.Cut(self, ".")
	return l.User == "" && l.Port == 0 && slices.ContainsFunc([]string{"localhost", "127.0.0.1", "::1", self, short, j.Here},
		func(name string) bool { return strings.EqualFold(name, l.Name) })
}

// onlyFromHere says whether a login would lead elsewhere from another host, as the end of a tunnel does.
func onlyFromHere(l hostfile.Login) bool {
	ip, err := netip.ParseAddr(l.Name)
	return strings.EqualFold(l.Name, "localhost") || err == nil && (ip.IsLoopback() || ip.Zone() != "")
}

// sshArgs gives the command that starts a supervisor on a host. ssh takes the first value that it
// is given for an option, so the user's own go first.
func sshArgs(ssh []string, l hostfile.Login, inner bool) []string {
	timeout := "ConnectTimeout=30"
	if inner { // a firewall between the hosts may drop its packets, and then the launcher logs in
		timeout = "ConnectTimeout=5"
	}
	args := append(slices.Clone(ssh), "-T", "-o", "BatchMode=yes", "-o", timeout, "-o", "ServerAliveInterval=15")
	if l.User != "" {
		args = append(args, "-l", l.User)
	}
	if l.Port != 0 {
		args = append(args, "-p", strconv.Itoa(l.Port))
	}
	return append(args, "--", l.Name, remoteCommand)
}

// ignoringSignals wraps a command so that it ignores the signals that a batch system sends to every
// process of a job. They would otherwise end ssh, and with it the ranks that they are meant to warn.
func ignoringSignals(args []string) []string {
	return append([]string{"/bin/sh", "-c", `trap "" INT TERM USR1 USR2 ALRM XCPU; exec "$@"`, "sh"}, args...)
}

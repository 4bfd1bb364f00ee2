package run

import "testing"

func TestUnreadInputIsLeftForTheNextCommand(t *testing.T) {
	// The ranks read nothing, or one line.
	const loop = `while read x; do "$@" -H far sh -c '[ $0 != b ] || read y; echo $0$y' $x; done`
	for _, script := range []string{loop + " <list", "cat list | " + loop} {
		l := remote(t)
		write(t, l.Dir, "list", "a\nb\nc\nd\n", 0o600)
		l.Path, l.Args = "/bin/sh", append([]string{"sh", "-c", script, "sh"}, l.Args...)
		l.want(0).prints("a", "bc", "d")
	}
	data := noise()
	for _, script := range []string{`"$@" -H far cat <list`, `cat list | "$@" -H far cat`} {
		l := remote(t)
		write(t, l.Dir, "list", string(data), 0o600)
		l.Path, l.Args = "/bin/sh", append([]string{"sh", "-c", script, "sh"}, l.Args...)
		if got := l.want(0).stdout.String(); got != string(data) {
			t.Errorf("%s: %d of %d bytes came back", script, len(got), len(data))
		}
	}
}

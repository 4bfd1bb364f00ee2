package sennit_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Each call that is not inlined costs a stream of small messages about 4%. So a program's use of a hot
// method must compile to one call, straight to the function in internal/node that does the work.
func TestHotMethodsCostNoCallOfTheirOwn(t *testing.T) {
	assembly, err := exec.Command("go", "build", "-gcflags=-S", "./testdata/caller").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, assembly)
	}
	instruction := regexp.MustCompile(`\t(TEXT|CALL)\t(.+?)\(SB\)`)
	calls, function := map[string][]string{}, ""
	for _, found := range instruction.FindAllStringSubmatch(string(assembly), -1) {
		name := found[2][strings.LastIndex(found[2], "/")+1:]
		if found[1] == "TEXT" {
			function = name
		} else if !strings.HasPrefix(name, "runtime.morestack") && !strings.HasPrefix(name, "runtime.panic") {
			calls[function] = append(calls[function], name)
		}
	}
	for caller, want := range map[string]string{
		"PeerSend": "(*Space).Send", "PeerRecv": "(*Space).Recv", "NodeRecv": "(*Space).Recv",
		"SpaceSend": "(*Space).Send", "SpaceRecv": "(*Space).Recv",
		"PeerStartSend": "(*Space).startSend", "PeerStartRecv": "(*Space).StartRecv",
		"SpaceStartSend": "(*Space).startSend", "SpaceStartRecv": "(*Space).StartRecv",
		"Wait": "Request.Wait", "WaitAll": "WaitAll",
	} {
		if got := calls["caller."+caller]; !slices.Equal(got, []string{"node." + want}) {
			t.Errorf("%s calls %q, want only node.%s", caller, got, want)
		}
	}
}

package main

import "testing"

func TestOnlyTheNewestSectionLetsABreakThrough(t *testing.T) {
	const changelog = "# Changelog\n\n## Unreleased\n\n`Node.Peers`\n\n### Breaking API changes\n\n" +
		"`Peer.SendParts`, `job.Group.Leave`, `Config.TLS`, `metrics` and Peer.Close.\n\n### Fixed\n\n`job.Join`\n\n" +
		"## Earlier\n\n### Breaking API changes\n\n`Node.Dial`\n"
	for change, passes := range map[string]bool{
		"- (*Peer).SendParts: removed\n":                           true,
		"- ./job.(*Group).Leave: changed from func() to func()\n":  true,
		"- Config.TLS: removed\n":                                  true,
		"- package github.com/sennit-go/sennit/metrics: removed\n": true,
		"\n":                                 true,
		"- (*Peer).Send: removed\n":          false,
		"- (*Peer).Close: removed\n":         false,
		"- (*Node).Dial: removed\n":          false,
		"- (*Node).Peers: removed\n":         false,
		"- ./job.Join: removed\n":            false,
		"- ./call.(*Group).Leave: removed\n": false,
		"- Config: old is comparable\n":      false,
	} {
		if left := unnamed(changelog, change); (left == "") != passes {
			t.Errorf("of %q, %q is left", change, left)
		}
	}
}

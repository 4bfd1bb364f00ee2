//go:build system

package main

import (
	"os"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/netlab"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func TestMain(m *testing.M) {
	serveIfChild()
	os.Exit(m.Run())
}

func TestShortSoak(t *testing.T) {
	testkit.NeedRoot(t)
	testkit.NeedPrograms(t, netlab.Programs...)
	run(t, t.Output(), leastTime, 1)
}

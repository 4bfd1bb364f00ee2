package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/sennit-go/sennit/internal/mesh/handshake"
)

// version describes this build. In a checkout, Go makes the module's version from the revision.
func version() string {
	module := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s, wire version %d, %s %s/%s", module, handshake.Spoken.Most, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

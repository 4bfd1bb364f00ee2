//go:build system

package mpi

import (
	"strings"
	"syscall"
	"testing"
)

func guest(t *testing.T, name string, flags ...string) string {
	return compile(t, ours(t, "bin/mpicc"), name, "testdata/guest/guest.c", flags...)
}

func TestTheLibraryIsAGoodGuest(t *testing.T) {
	for role := range strings.FieldsSeq("unchanged blocked deep daemon traced") {
		t.Run(role, func(t *testing.T) {
			eachTransport(t, func(t *testing.T, h host, setting string) {
				equal(t, h.sennit(2, setting, guest(t, "guest"), role).want(0), done(2))
			})
		})
	}
}

func TestOnlyGosMonitorIsSlowedAndEachCallerHasAProcessor(t *testing.T) {
	equal(t, newHost(t).sennit(1, "--env=GODEBUG=schedtrace=5", "--env=GOMAXPROCS=1", guest(t, "guest"), "monitor").want(0), done(1))
}

func TestASignalHandlerCanAbortDuringACall(t *testing.T) {
	newHost(t).sennit(2, guest(t, "guest"), "abort").want(int(syscall.SIGALRM), "MPI_Abort was called with code 14")
}

func TestASettingMadeBeforeInitCounts(t *testing.T) {
	newHost(t).sennit(1, guest(t, "guest"), "setting").want(16, "SENNIT_TRANSPORTS", "pigeon")
}

func TestAProgramRunsCleanUnderAddressSanitizer(t *testing.T) {
	equal(t, newHost(t).sennit(2, guest(t, "sanitized", "-fsanitize=address"), "unchanged").want(0), done(2))
}

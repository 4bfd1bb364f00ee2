//go:build system

package mpi

import (
	"fmt"
	"strings"
	"testing"
)

func fastProgram(t *testing.T) string {
	return compile(t, ours(t, "bin/mpicc"), "fast", "testdata/fast/*.c")
}

// Each role goes on until its calls have stayed in C, so it times out if they never do.
func TestTheFastPathKeepsThePromises(t *testing.T) {
	for role := range strings.FieldsSeq("order flood threads progress sleeper requests persistent patient") {
		t.Run(role, func(t *testing.T) {
			eachTransport(t, func(t *testing.T, h host, setting string) {
				ranks, words := 2, []string{setting, fastProgram(t), role}
				switch role {
				case "order":
					ranks = 3
				case "flood":
					words = append([]string{"--env=SENNIT_BUFFER=1MiB"}, words...)
				}
				equal(t, h.sennit(ranks, words...).want(0), done(ranks))
			})
		})
	}
}

func TestTheFastPathKeepsOrderInEachModeOfProgress(t *testing.T) {
	h := newHost(t)
	for _, mode := range []string{"block", "poll"} {
		equal(t, h.sennit(2, "--env=SENNIT_TRANSPORTS=shm", "--env=SENNIT_PROGRESS="+mode, fastProgram(t), "order", mode).want(0), done(2))
	}
}

func TestADeathEndsTheRequestsOfTheFastPath(t *testing.T) {
	eachTransport(t, func(t *testing.T, h host, setting string) {
		for way := range strings.FieldsSeq("wait test any") {
			equal(t, h.sennit(2, "--keep-going", setting, fastProgram(t), "death", way).want(137, "rank 1", "SIGKILL"), done(1))
		}
	})
}

func TestTheFastPathTakesNothingElseForARecord(t *testing.T) {
	const setting = "--env=SENNIT_TRANSPORTS=shm"
	h := newHost(t)
	equal(t, h.sennit(2, setting, fastProgram(t), "stamps").want(0), done(2))
	for fault := range strings.FieldsSeq("length header sequence") {
		equal(t, h.sennit(2, "--keep-going", setting, fastProgram(t), "corrupt", fault).want(137, "rank 1", "SIGKILL"), done(1))
	}
}

const overTCP = "--env=SENNIT_TRANSPORTS=tcp"

func TestALeasedSocketLosesAndRepeatsNothing(t *testing.T) {
	for _, role := range []string{"chopped", "severed", "narrow", "parting whole", "parting short", "parting lost"} {
		t.Run(role, func(t *testing.T) {
			equal(t, newHost(t).sennit(2, append([]string{overTCP, fastProgram(t)}, strings.Fields(role)...)...).want(0), done(2))
		})
	}
}

func TestASendOnALeasedSocketOutlivesItsSender(t *testing.T) {
	equal(t, newHost(t).sennit(2, "--keep-going", overTCP, fastProgram(t), "parting", "killed").want(137, "rank 1", "SIGKILL"), done(1))
}

func TestAMalformedFrameOnALeasedSocketIsAnError(t *testing.T) {
	for fault := range strings.FieldsSeq("kind flags length sequence ack-length ack-frames ack-messages ack-data") {
		t.Run(fault, func(t *testing.T) {
			equal(t, newHost(t).sennit(2, overTCP, fastProgram(t), "malformed", fault).want(0), done(2))
		})
	}
}

func TestAnEncryptedLinkStaysInGo(t *testing.T) {
	equal(t, newHost(t).sennit(2, overTCP, "--env=SENNIT_ENCRYPT=always", fastProgram(t), "order").want(0), done(2))
}

func TestGoFinishesAPlanFromAnyStep(t *testing.T) {
	for ranks := 2; ranks <= 9; ranks++ {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			equal(t, newHost(t).sennit(ranks, overTCP, fastProgram(t), "plans").want(0), done(ranks))
		})
	}
}

func TestAPlanFindsADisagreement(t *testing.T) {
	equal(t, newHost(t).sennit(3, overTCP, fastProgram(t), "discord").want(0), done(3))
}

func TestAPlanSeesADeath(t *testing.T) {
	for way := range strings.FieldsSeq("barrier allreduce") {
		equal(t, newHost(t).sennit(4, "--keep-going", overTCP, fastProgram(t), "desertion", way).want(137, "rank 3", "SIGKILL"), done(3))
	}
}

func TestRanksAndSizesAreForgottenWithTheirCommunicators(t *testing.T) {
	equal(t, newHost(t).sennit(3, "--env=SENNIT_TRANSPORTS=shm", fastProgram(t), "numbers").want(0), done(3))
}

func TestASignalHandlerCanAbortInTheMiddleOfACopy(t *testing.T) {
	newHost(t).sennit(2, "--env=SENNIT_TRANSPORTS=shm", fastProgram(t), "handler").want(11, "MPI_Abort was called with code 11")
}

func TestAStatusFromTheFastPathCountsBeyondFourGiB(t *testing.T) {
	equal(t, newHost(t).sennit(1, "--env=SENNIT_TRANSPORTS=shm", fastProgram(t), "huge").want(0), done(1))
}

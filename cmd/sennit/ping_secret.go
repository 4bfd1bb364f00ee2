package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
	"github.com/sennit-go/sennit/internal/wire/address"
)

// A localRank is a process that "sennit run" has started on this host for this user, with its job's secret.
type localRank struct {
	diagnose.Listener
	secret string
}

// findLocalRank gives the rank that listens at addr, or nil. The secret comes from the rank's environment,
// which the kernel shows only to those who could read its memory anyway. It is for the result's Addr alone.
func findLocalRank(ctx context.Context, addr string) *localRank {
	parsed, err := address.Parse(addr)
	if err != nil {
		return nil
	}
	listener, found := diagnose.FindListener(ctx, parsed)
	if !found {
		return nil
	}
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", listener.PID)) // one that is hidden has no secret to give
	if secret := jobSecret(string(environment)); secret != "" {
		return &localRank{listener, secret}
	}
	return nil
}

// jobSecret gives the secret in the environment of a rank or a newcomer, and "" for any other process.
func jobSecret(environment string) string {
	variable := func(name string) string {
		for each := range strings.SplitSeq(environment, "\x00") {
			if value, named := strings.CutPrefix(each, name+"="); named {
				return strings.TrimSpace(value)
			}
		}
		return ""
	}
	if variable("SENNIT_JOB") == "" && variable("SENNIT_DOOR") == "" {
		return ""
	}
	return variable("SENNIT_SECRET")
}

// secretIsChosen reports whether the user has said how to authenticate, which ping then puts to the test.
func secretIsChosen() bool {
	return strings.TrimSpace(os.Getenv("SENNIT_SECRET")) != "" || strings.EqualFold(strings.TrimSpace(os.Getenv("SENNIT_AUTH")), "none")
}

// adviseOnSecret adds what to do to an error that says that the secrets differ. rank may be nil.
func adviseOnSecret(err error, rank *localRank) error {
	switch {
	case !errors.Is(err, sennit.ErrRejected) || !strings.Contains(err.Error(), "wrong secret"):
		return err
	case rank == nil:
		return fmt.Errorf("%w\nThe node answered, so the network path to it works. If it is a rank of \"sennit run\", its job has a secret of its own:\n"+
			"ping it on its host, as its user, or set the same SENNIT_SECRET for both \"sennit run\" and \"sennit ping\"", err)
	case secretIsChosen():
		return fmt.Errorf("%w\nThat is a rank of your job (pid %d). Unset SENNIT_SECRET, and ping uses the job's secret", err, rank.PID)
	}
	return fmt.Errorf("%w\nThat is a rank of your job (pid %d), but its program has chosen another secret than the job's. Set SENNIT_SECRET to that one", err, rank.PID)
}

package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/door"
	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

// mostRespawns leaves a number for every process, whatever the job's size.
const mostRespawns = directory.MostRanks - hostfile.MostPlacedRanks

// checkGrowth checks --respawn, --admit and --join, and applies what they imply.
func (r *runOptions) checkGrowth(c *cobra.Command) error {
	j := &r.job
	if c.Flags().Changed("join") {
		if j.Admit || j.Respawn > 0 {
			return errors.New("--join adds ranks to another launcher's job, so it cannot go with --admit or --respawn")
		} else if _, err := door.Parse(j.Join); err != nil {
			return fmt.Errorf("--join: %w", err)
		}
	}
	// Whether the job can do without a newcomer is for the job to decide.
	j.KeepGoing = j.KeepGoing || c.Flags().Changed("respawn") || j.Join != ""
	if j.Admit {
		j.JoinArgs = r.joinArgs()
	}
	return nil
}

// joinArgs gives the words that run the last program again, with its directory and the variables that it was given.
func (r *runOptions) joinArgs() (words []string) {
	last := len(r.sections) - 1
	p := r.job.Programs[last]
	if p.Dir != "" {
		words = append(words, "--dir", p.Dir)
	}
	env := slices.Concat(r.env, r.sections[0].env)
	if last > 0 {
		env = append(env, r.sections[last].env...)
	}
	for _, flag := range append(env, r.sections[last].ownEnv...) {
		// A value may be a token, which must not reach a log. These two are none, and flags such as -iface set them.
		if name, _, _ := strings.Cut(flag, "="); name != "SENNIT_INTERFACES" && name != "SENNIT_TRANSPORTS" {
			flag = name
		}
		words = append(words, "-x", flag)
	}
	if len(p.Args) > 0 && (slices.Contains(p.Args, ":") || strings.HasPrefix(p.Args[0], "-")) {
		words = append(words, "--")
	}
	return append(words, p.Args...)
}

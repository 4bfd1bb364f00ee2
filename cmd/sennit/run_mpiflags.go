package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/tools/topology"
)

// An mpiFlag is a flag of Open MPI's, MPICH's or Intel MPI's launcher. It takes one dash or two.
type mpiFlag struct {
	values  int
	assigns bool // its two values can also be written as NAME=VALUE
	apply   func(r *runner, values []string) error
	refusal string
}

func switchFlag(set func(r *runner)) mpiFlag {
	return mpiFlag{apply: func(r *runner, _ []string) error { set(r); return nil }}
}

func textFlag(set func(r *runner, value string)) mpiFlag {
	return valueFlag(func(r *runner, value string) error { set(r, value); return nil })
}

func valueFlag(set func(r *runner, value string) error) mpiFlag {
	return mpiFlag{values: 1, apply: func(r *runner, values []string) error { return set(r, values[0]) }}
}

func policyFlag(policy string) mpiFlag {
	return mpiFlag{values: strings.Count(policy, "N"), apply: func(r *runner, values []string) error {
		return r.mapping.setPolicy(strings.Replace(policy, "N", strings.Join(values, ""), 1))
	}}
}

func bindingFlag(object string) mpiFlag {
	return mpiFlag{apply: func(r *runner, _ []string) error { return r.mapping.setBinding(object) }}
}

// choiceFlag accepts the values that ask for what happens anyway.
func choiceFlag(instead string, choices ...string) mpiFlag {
	return valueFlag(func(_ *runner, value string) error {
		if !slices.Contains(choices, strings.ToLower(value)) {
			return fmt.Errorf("%q is not supported: %s", value, instead)
		}
		return nil
	})
}

func envFlag(list func(r *runner) *[]string) mpiFlag {
	return mpiFlag{values: 2, assigns: true, apply: func(r *runner, values []string) error {
		*list(r) = append(*list(r), strings.Join(values, "="))
		return nil
	}}
}

// envListFlag passes on those of some variables that are set, and no others.
func envListFlag(list func(r *runner) *[]string) mpiFlag {
	return textFlag(func(r *runner, names string) {
		r.exportNone = true
		for name := range strings.SplitSeq(names, ",") {
			if _, isSet := os.LookupEnv(name); isSet {
				*list(r) = append(*list(r), name)
			}
		}
	})
}

func forAll(r *runner) *[]string     { return &r.env }
func forProgram(r *runner) *[]string { return &r.part.ownEnv }

var mpiFlags = eachName(map[string]mpiFlag{
	"n np c":                       valueFlag((*runner).setSize),
	"machinefile default-hostfile": valueFlag((*runner).setHostfile),
	"f": valueFlag(func(r *runner, path string) error {
		r.part.bareIsOne, r.mapping.Wrap = true, true
		return r.setHostfile(path)
	}),
	"hosts hostlist": textFlag(func(r *runner, list string) { r.part.hosts, r.mapping.Wrap = append(r.part.hosts, list), true }),
	"wdir wd":        textFlag(func(r *runner, dir string) { r.part.ownDir = dir }),
	"gwdir":          textFlag(func(r *runner, dir string) { r.globalDir = dir }),
	"configfile":     textFlag(func(r *runner, path string) { r.appfile = path }),

	"env":              envFlag(forProgram),
	"genv":             envFlag(forAll),
	"envlist":          envListFlag(forProgram),
	"genvlist":         envListFlag(forAll),
	"envall genvall":   switchFlag(func(r *runner) { r.job.ExportAll = true }),
	"envnone genvnone": switchFlag(func(r *runner) { r.exportNone = true }),

	"ppn perhost grr N npernode":  policyFlag("ppr:N:node"),
	"npersocket":                  policyFlag("ppr:N:package"),
	"pernode":                     policyFlag("ppr:1:node"),
	"bynode rr":                   policyFlag("node"),
	"byslot":                      policyFlag("slot"),
	"bycore":                      policyFlag("core"),
	"bysocket":                    policyFlag("package"),
	"cpus-per-proc cpus-per-rank": policyFlag(":pe=N"),
	"oversubscribe":               policyFlag(":oversubscribe"),
	"nooversubscribe":             policyFlag(":nooversubscribe"),
	"use-hwthread-cpus":           policyFlag(":hwtcpus"),
	"bind-to-core":                bindingFlag(string(topology.Core)),
	"bind-to-socket":              bindingFlag(string(topology.Package)),
	"bind-to-none":                bindingFlag("none"),
	"rank-by":                     choiceFlag("ranks are numbered as --map-by places them", "slot", "core"),
	"display-map display-allocation print-rank-map": switchFlag(func(r *runner) { r.job.ShowCPUs = true }),

	"tag-output prepend-rank": switchFlag(func(r *runner) { r.job.Label = true }),
	"merge-stderr-to-stdout":  switchFlag(func(r *runner) { r.mergeOutput = true }),
	"output": valueFlag(func(r *runner, value string) error {
		r.job.Label = true
		return choiceFlag("the only form is tag", "tag").apply(r, []string{value})
	}),
	"stdin s": valueFlag(func(r *runner, value string) error {
		r.noInput = strings.EqualFold(value, "none")
		return choiceFlag("input goes to rank 0, or to none", "0", "none").apply(r, []string{value})
	}),
	"disable-auto-cleanup enable-recovery": switchFlag(func(r *runner) { r.job.KeepGoing = true }),
	"with-ft": valueFlag(func(r *runner, value string) error {
		r.job.KeepGoing = !strings.EqualFold(value, "no")
		return choiceFlag("the choices are ulfm, mpi, yes and no", "ulfm", "mpi", "yes", "no").apply(r, []string{value})
	}),

	"launcher bootstrap":           choiceFlag("other hosts are reached with ssh", "ssh"),
	"launcher-exec bootstrap-exec": textFlag(func(r *runner, command string) { r.ssh = command }),
	"iface":                        textFlag(func(r *runner, name string) { r.env = append(r.env, "SENNIT_INTERFACES="+name) }),
	"mca gmca omca prtemca pmixmca": {values: 2, apply: func(r *runner, values []string) error {
		return r.setParameter(values[0], values[1])
	}},
	"V version info": switchFlag(func(r *runner) { r.version = true }),

	// These ask for what happens anyway, or for chatter.
	"allow-run-as-root q quiet v verbose noprefix disable-x disable-hostname-propagation ordered-output": switchFlag(func(*runner) {}),
	"prefix demux topolib": textFlag(func(*runner, string) {}),

	"rankfile rf rankmap":              {refusal: "give each program its own --host, with colons between"},
	"cpu-set cpu-list binding":         {refusal: "use --bind-to, or start the launcher under taskset"},
	"membind gpus-per-proc":            {refusal: "start the program through numactl, or a script that reads SENNIT_LOCAL_RANK"},
	"nolocal skip-launch-node":         {refusal: "leave this host out of --host or --hostfile"},
	"path gpath":                       {refusal: "write the program's path, or give -x PATH"},
	"preload-binary preload-files":     {refusal: "nothing is copied to other hosts"},
	"xml xterm timestamp-output":       {refusal: "output is passed on as it is, or with --label"},
	"prepend-pattern":                  {refusal: "--label starts each line with its rank"},
	"soft arch file usize rmk tune am": {refusal: "Sennit has nothing like it"},
	"output-filename output-directory outfile-pattern errfile-pattern": {
		refusal: "use --label, or redirect in a script that reads SENNIT_RANK",
	},
})

func eachName(groups map[string]mpiFlag) map[string]mpiFlag {
	flags := map[string]mpiFlag{}
	for names, flag := range groups {
		for name := range strings.FieldsSeq(names) {
			flags[name] = flag
		}
	}
	return flags
}

// setParameter honours those of Open MPI's parameters that choose hosts, networks or the environment.
// The others tune Open MPI's own parts.
func (r *runner) setParameter(name, value string) error {
	list := strings.Split(value, ",")
	switch name {
	case "btl_tcp_if_include":
		r.env = append(r.env, "SENNIT_INTERFACES="+value)
	case "btl_tcp_if_exclude":
		// Open MPI must be kept off the loopback, and Sennit need not be.
		list = slices.DeleteFunc(list, func(item string) bool { return item == "lo" || strings.HasPrefix(item, "127.") })
		if len(list) > 0 {
			r.env = append(r.env, "SENNIT_INTERFACES=^"+strings.Join(list, ",^"))
		}
	case "btl":
		list[0] = strings.TrimPrefix(list[0], "^")
		named := slices.Contains(list, "sm") || slices.Contains(list, "vader")
		if excludes := strings.HasPrefix(value, "^"); excludes && named || !excludes && !named && slices.Contains(list, "tcp") {
			r.env = append(r.env, "SENNIT_TRANSPORTS=tcp")
		}
	case "plm_rsh_agent", "plm_ssh_agent", "orte_rsh_agent":
		r.ssh, _, _ = strings.Cut(value, ":") // the rest are alternatives
	case "plm_rsh_args", "plm_ssh_args":
		r.sshOptions = value
	case "mca_base_env_list":
		r.env = append(r.env, strings.FieldsFunc(value, func(c rune) bool { return c == ';' })...)
	case "rmaps_base_mapping_policy", "rmaps_default_mapping_policy":
		return r.mapping.setPolicy(value)
	case "hwloc_base_binding_policy", "hwloc_default_binding_policy":
		return r.mapping.setBinding(value)
	case "orte_default_hostfile", "prte_default_hostfile":
		return r.setHostfile(value)
	case "btl_tcp_port_min_v4", "btl_tcp_port_range_v4", "btl_tcp_port_min_v6", "btl_tcp_port_range_v6":
		return errors.New(name + " is not supported: set SENNIT_PORTS, such as 7000-7099")
	}
	return nil
}

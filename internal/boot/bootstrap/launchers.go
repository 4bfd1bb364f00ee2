package bootstrap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/boot/hostlist"
)

const (
	noLauncher      = "none"
	ownLauncher     = "sennit"
	rankLauncher    = "RANK" // any that sets torchrun's variables, and is not torchrun
	pmiLauncher     = "pmi"
	pmiPortLauncher = "pmi-port"
)

// A launcher is described by the names of the variables that it sets.
type launcher struct {
	name       string
	rank, size string   // SENNIT_SIZE stands in for a size that is not set
	requires   []string // further variables that must be set
	unless     string   // a variable that must not be set: another launcher that shares the rest sets it
	identity   []string // what tells its jobs apart
	localRank  string   // the rank among those of this host
	localSize  string   // the number of ranks on this host
	hosts      string   // the number of hosts
	// daemons are the commands that start its ranks with an environment that is not their own.
	daemons []string
	// locate completes a plan. It may set p.root, if that is needed.
	locate func(e environment, p *plan) error
}

func (l launcher) present(e environment) bool {
	return e.has(l.rank) && e.has(l.requires...) && !e.has(l.unless)
}

func (l launcher) sizeName(e environment) string {
	if !e.has(l.size) && l.name != pmiPortLauncher {
		return "SENNIT_SIZE"
	}
	return l.size
}

// describe gives its rank and size as they would be written in a shell.
func (l launcher) describe(e environment) string {
	text := fmt.Sprintf("%s=%.20q", l.rank, e.text(l.rank))
	if size := l.sizeName(e); e.has(size) {
		text += fmt.Sprintf(" %s=%.20q", size, e.text(size))
	}
	return text
}

// All of torchrun's jobs have the same run ID unless the user gives one, so the port is needed too.
// The count of restarts is left out, because each agent keeps its own.
var torchIdentity = []string{"TORCHELASTIC_RUN_ID", "MASTER_PORT"}

var prrteDaemons = []string{"prted", "prterun", "prte", "orted"}

// launchers are in order of preference. One that also sets another's variables comes before that other,
// and so does one that is usually started by it.
var launchers = []launcher{
	{name: ownLauncher, rank: "SENNIT_RANK", size: "SENNIT_SIZE", identity: []string{"SENNIT_ROOT", "SENNIT_JOB"}},
	{
		name: "torchrun", rank: "RANK", size: "WORLD_SIZE", requires: []string{"WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
		identity: torchIdentity, localRank: "LOCAL_RANK", localSize: "LOCAL_WORLD_SIZE", locate: locateTorchrun,
	},
	{
		name: pmiLauncher, rank: "PMI_RANK", size: "PMI_SIZE", requires: []string{"PMI_FD"},
		daemons: []string{"hydra_pmi_proxy", "pmi_proxy", "slurmstepd", "flux-shell"},
	},
	{
		name: "mvapich", rank: "MV2_COMM_WORLD_RANK", size: "MV2_COMM_WORLD_SIZE", identity: []string{"MPIRUN_ID"},
		localRank: "MV2_COMM_WORLD_LOCAL_RANK", localSize: "MV2_COMM_WORLD_LOCAL_SIZE", daemons: []string{"mpispawn"},
	},
	{
		name: pmiPortLauncher, rank: "PMI_ID", requires: []string{"PMI_PORT"}, identity: []string{"PMI_PORT"},
		daemons: []string{"hydra_pmi_proxy", "pmi_proxy"},
	},
	{
		name: "openmpi", rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE",
		identity:  []string{"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"},
		localRank: "OMPI_COMM_WORLD_LOCAL_RANK", localSize: "OMPI_COMM_WORLD_LOCAL_SIZE", daemons: prrteDaemons,
	},
	{
		name: "jsrun", rank: "JSM_NAMESPACE_RANK", size: "JSM_NAMESPACE_SIZE", identity: []string{"PMIX_NAMESPACE"},
		localRank: "JSM_NAMESPACE_LOCAL_RANK", localSize: "JSM_NAMESPACE_LOCAL_SIZE", daemons: []string{"jsmd"},
	},
	{
		name: "flux", rank: "FLUX_TASK_RANK", size: "FLUX_JOB_SIZE", identity: []string{"FLUX_JOB_ID"},
		localRank: "FLUX_TASK_LOCAL_ID", hosts: "FLUX_JOB_NNODES", daemons: []string{"flux-shell"},
	},
	{
		// A batch script has a rank too, but no step.
		name: "slurm", rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", requires: []string{"SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS"},
		identity:  []string{"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"},
		localRank: "SLURM_LOCALID", hosts: "SLURM_STEP_NUM_NODES", daemons: []string{"slurmstepd"}, locate: locateSlurm,
	},
	{
		name: "pals", rank: "PALS_RANKID", size: "PMI_SIZE", identity: []string{"PALS_APID"},
		localRank: "PALS_LOCAL_RANKID", localSize: "PALS_LOCAL_SIZE", daemons: []string{"palsd"},
	},
	{
		name: rankLauncher, rank: "RANK", size: "WORLD_SIZE", requires: []string{"WORLD_SIZE"}, unless: "TORCHELASTIC_RUN_ID",
		identity: torchIdentity, localRank: "LOCAL_RANK", localSize: "LOCAL_WORLD_SIZE", locate: locateTorchrun,
	},
	{name: "alps", rank: "ALPS_APP_PE", identity: []string{"ALPS_APP_ID"}},
	{name: "poe", rank: "MP_CHILD", size: "MP_PROCS", identity: []string{"MP_PARTITION"}},
	{name: "PMI with no PMI_FD or PMI_PORT", rank: "PMI_RANK", size: "PMI_SIZE", identity: []string{"PMI_JOBID"}, localRank: "PMI_LOCAL_RANK", localSize: "PMI_LOCAL_SIZE"},
	{name: "pmix", rank: "PMIX_RANK", identity: []string{"PMIX_NAMESPACE"}, daemons: prrteDaemons},
	{name: "kubernetes", rank: "JOB_COMPLETION_INDEX", locate: locateKubernetes},
}

func launcherNamed(name string) launcher {
	return launchers[slices.IndexFunc(launchers, func(l launcher) bool { return l.name == name })]
}

// place reads from a launcher's variables what they say of the job's hosts.
func (l launcher) place(e environment, p *plan) error {
	if l.name != ownLauncher {
		p.jobID = l.name + e.values(l.identity...)
	}
	// With no identity, two jobs on this host would use the same ports.
	named := slices.ContainsFunc(l.identity, func(name string) bool { return e.has(name) })
	p.local = named && (e.equals(l.localSize, p.size) || e.equals(l.hosts, 1))
	p.firstOnHost = e.equals(l.localRank, 0)
	if l.locate == nil {
		return nil
	}
	return l.locate(e, p)
}

func locateTorchrun(e environment, p *plan) (err error) {
	if p.needsRoot() && e.has("MASTER_ADDR") {
		p.root, err = hostRoot("MASTER_ADDR", e.text("MASTER_ADDR"))
		// Each agent has a MASTER_ADDR of its own, and the first is often given localhost.
		p.root.loopback = p.root.loopback && !e.has("LOCAL_WORLD_SIZE")
	}
	return err
}

// guessHosts takes what it can from other variables, since PMI says nothing of hosts. The guess serves
// only to keep a local job on loopback, and to name missing ranks.
func (p *plan) guessHosts(e environment) {
	p.root = root{} // the launcher passes on the real one
	for _, l := range []launcher{launcherNamed("flux"), launcherNamed("slurm")} {
		if slices.Contains(l.daemons, p.daemon) || p.daemon == "" && !e.has("MPI_LOCALNRANKS") && e.equals(l.size, p.size) {
			_ = l.place(e, p)
			return
		}
	}
	p.local = e.equals("MPI_LOCALNRANKS", p.size) // Hydra
}

func locateSlurm(e environment, p *plan) error {
	const name = "SLURM_STEP_NODELIST"
	if !p.needsRoot() {
		return nil
	}
	host, err := hostlist.First(e.text(name))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	p.root, err = hostRoot("the first host in "+name, host)
	return err
}

// locateKubernetes relies on a pod's host name being "job-index", and on a headless Service that
// has the Job's name.
func locateKubernetes(e environment, p *plan) error {
	host, err := e.hostname()
	host, _, _ = strings.Cut(host, ".")
	if job, indexed := strings.CutSuffix(host, fmt.Sprintf("-%d", p.rank)); err == nil && indexed && p.needsRoot() {
		p.jobID += job
		p.root, err = hostRoot("pod 0's name", job+"-0."+job)
		return err
	}
	return nil
}

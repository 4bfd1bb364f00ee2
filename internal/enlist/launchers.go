package enlist

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/sennit-go/sennit/internal/hostlist"
	"github.com/sennit-go/sennit/internal/rendezvous"
)

const (
	noLauncher  = "none"
	pmiLauncher = "pmi"
)

// A plan says which rank this is, and where to meet the others.
type plan struct {
	launcher   string
	rank, size int
	jobID      string
	root       root // under PMI, only a guess at rank 0's host, or zero
	local      bool // every rank is known to be on this host
	pmiFD      int
}

type launcher struct {
	name       string
	rank, size string   // the variables that hold these
	signs      []string // what else is set only if it started this process
	identity   []string // what tells its jobs apart
	// locate sets p.local if the launcher says so, and p.root unless that is set.
	locate func(e environment, p *plan) error
}

func (l launcher) present(e environment) bool { return e.has(l.rank) && e.has(l.signs...) }

// Launchers nest, so the one that is usually innermost comes first.
var launchers = []launcher{
	{name: "sennit", rank: "SENNIT_RANK", size: "SENNIT_SIZE", identity: []string{"SENNIT_ROOT", "SENNIT_JOB"}},
	{
		name: "torchrun", rank: "RANK", size: "WORLD_SIZE", signs: []string{"WORLD_SIZE", "MASTER_ADDR"},
		// Unless it is given one, every job has the same run ID.
		identity: []string{"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_PORT"},
		locate:   locateTorchrun,
	},
	{name: pmiLauncher, rank: "PMI_RANK", size: "PMI_SIZE", signs: []string{"PMI_FD"}, locate: locatePMI},
	{
		name: "openmpi", rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE",
		identity: []string{"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"},
		locate:   locateOpenMPI,
	},
	{
		// A batch script has a rank too, but no step.
		name: "slurm", rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", signs: []string{"SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS"},
		identity: []string{"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"},
		locate:   locateSlurm,
	},
	{name: "kubernetes", rank: "JOB_COMPLETION_INDEX", size: "SENNIT_SIZE", locate: locateKubernetes},
}

func detect(e environment, o Options) (plan, error) {
	if e.inherited(launchers[0]) {
		e = e.without("SENNIT_RANK", "SENNIT_SIZE", "SENNIT_ROOT", "SENNIT_JOB")
	}
	var p plan
	var err error
	if o.Root != "" {
		p.root, err = parseRoot("the root", o.Root)
	} else if e.has("SENNIT_ROOT") {
		p.root, err = parseRoot("SENNIT_ROOT", e.text("SENNIT_ROOT"))
	}
	if err != nil {
		return plan{}, err
	}

	if o.Size == 0 {
		err = p.readLauncher(e)
	} else if p.launcher, p.rank, p.size = "options", o.Rank, o.Size; o.Rank < 0 || o.Rank >= o.Size || o.Size > rendezvous.MostRanks {
		err = fmt.Errorf("there is no rank %d of %d: a job has from 1 to %d ranks, counted from 0", o.Rank, o.Size, rendezvous.MostRanks)
	} else if o.Size == 1 && o.Root == "" {
		p.root = root{} // it is some launcher's, which waits for other ranks than this
	}
	if err != nil {
		return plan{}, err
	}
	p.jobID = cmp.Or(o.JobID, e.text("SENNIT_JOB"), p.jobID)

	switch {
	case p.size == 1 || p.launcher != pmiLauncher && p.root.loopback:
		p.local = true
	case p.root != root{}:
	case p.local:
		p.root = root{host: loopback, loopback: true}
	case p.launcher != pmiLauncher:
		return plan{}, fmt.Errorf("rank %d of %d (launcher: %s) cannot tell where rank 0 is: set SENNIT_ROOT to its host", p.rank, p.size, p.launcher)
	}
	return p, nil
}

func (p *plan) readLauncher(e environment) (err error) {
	if found, here := e.joined(pmiSpent); found && here {
		return errors.New("this process has used PMI_FD to join a job, which can be done only once")
	}
	child := false
	for _, l := range launchers {
		if !l.present(e) {
			continue
		}
		if e.inherited(l) {
			child = true
			continue
		}
		p.launcher = l.name
		if p.rank, p.size, err = e.rankAndSize(l.rank, l.size); err != nil || l.locate == nil {
			return err
		}
		p.jobID = l.name + e.values(l.identity...)
		return l.locate(e, p)
	}
	if !child && e.has("SENNIT_SIZE") && !e.equals("SENNIT_SIZE", 1) {
		return fmt.Errorf("SENNIT_SIZE is %.40q, but SENNIT_RANK is not set", e.text("SENNIT_SIZE"))
	}
	*p = plan{launcher: noLauncher, size: 1}
	return nil
}

// needsRoot reports whether it is up to the launcher to name rank 0's host.
func (p *plan) needsRoot() bool { return p.root == root{} && !p.local && p.size > 1 }

func locateTorchrun(e environment, p *plan) (err error) {
	if p.local = e.equals("LOCAL_WORLD_SIZE", p.size); p.needsRoot() {
		p.root, err = hostRoot("MASTER_ADDR", e.text("MASTER_ADDR"))
	}
	return err
}

func locatePMI(e environment, p *plan) (err error) {
	p.root = root{}               // the launcher passes on the real one
	if e.has("MPI_LOCALNRANKS") { // Hydra, which may itself run in a Slurm step
		p.local = e.equals("MPI_LOCALNRANKS", p.size)
	} else if e.equals("SLURM_STEP_NUM_TASKS", p.size) {
		_ = locateSlurm(e, p) // PMI works without it
	}
	p.pmiFD, err = e.number("PMI_FD", 0, math.MaxInt32)
	return err
}

func locateOpenMPI(e environment, p *plan) error {
	p.local = e.equals("OMPI_COMM_WORLD_LOCAL_SIZE", p.size)
	return nil
}

func locateSlurm(e environment, p *plan) error {
	const name = "SLURM_STEP_NODELIST"
	if p.local = e.equals("SLURM_STEP_NUM_NODES", 1); !p.needsRoot() {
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

package hostfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sennit-go/sennit/internal/boot/hostlist"
)

// An Allocation is the hosts that a batch system has given a job.
type Allocation struct {
	Hosts []Host
	// Here is the allocation's name for this host, or empty.
	Here string
	// CPUsPerRank is 0 unless the batch system says.
	CPUsPerRank int

	source string // the value of the batch system's variable, which may be a file's path
}

// Read reads a host file inside an allocation, which may be nil. If path is the batch system's own file,
// the result is the allocation's hosts. In any other file, a host that is named once with no count has
// one slot if bareIsOne, and otherwise as many as it has in the allocation, if it is there.
func (a *Allocation) Read(path string, bareIsOne bool) ([]Host, error) {
	if a == nil {
		a = new(Allocation)
	}
	if path == a.source {
		return a.Hosts, nil
	}
	hosts, err := Read(path)
	if bareIsOne {
		return OneSlotEach(hosts), err
	}
	allocated := map[string]int{}
	for _, h := range a.Hosts {
		allocated[strings.ToLower(h.Name)] = h.Slots
	}
	for i, h := range hosts {
		if h.Slots == AllCPUs {
			hosts[i].Slots = cmp.Or(allocated[strings.ToLower(h.Name)], AllCPUs)
		}
	}
	return hosts, err
}

type getenv = func(name string) string

// The first system whose variable is set counts, and its read is given that variable's value.
var batchSystems = []struct {
	variable string
	read     func(value string, env getenv) ([]Host, error)
}{
	{"SLURM_JOB_NODELIST", readSlurm},
	{"SLURM_NODELIST", readSlurm},
	{"PBS_NODEFILE", readNodeFile},
	{"LSB_MCPU_HOSTS", readPairs},
	{"LSB_DJOB_HOSTFILE", readNodeFile},
	{"LSB_HOSTS", func(names string, _ getenv) ([]Host, error) {
		return ParseList(strings.Join(strings.Fields(names), ","))
	}},
	{"PE_HOSTFILE", readGridEngine},
	{"OAR_NODEFILE", readNodeFile},
	{"COBALT_NODEFILE", readNodeFile},
	{"LOADL_HOSTFILE", readNodeFile},
}

// FindAllocation gives the allocation that the environment describes, or nil. A task of a Slurm
// step and a rank of "sennit run" have none, since the other hosts already run their own share of the job.
func FindAllocation(environment getenv, hostname string) (*Allocation, error) {
	env := func(name string) string { return strings.TrimSpace(environment(name)) }
	const firstSpecialStep = 0xfffffff0 // such as the shell of salloc
	if step, err := strconv.ParseUint(env("SLURM_STEP_ID"), 10, 32); err == nil && step < firstSpecialStep || env("SENNIT_RANK") != "" {
		return nil, nil
	}
	for _, system := range batchSystems {
		if env(system.variable) == "" {
			continue
		}
		hosts, err := system.read(env(system.variable), env)
		if err != nil {
			return nil, fmt.Errorf("the allocation in %s: %w", system.variable, err)
		}
		a := &Allocation{Hosts: hosts, source: env(system.variable), Here: cmp.Or(env("SLURMD_NODENAME"), withDomain(hostname, hosts))}
		a.CPUsPerRank, _ = strconv.Atoi(env("SLURM_CPUS_PER_TASK")) // it need not be set
		return a, nil
	}
	return nil, nil
}

// withDomain gives the one host whose name is hostname and a domain, if there is exactly one.
func withDomain(hostname string, hosts []Host) string {
	found := slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool {
		return !strings.HasPrefix(strings.ToLower(h.Name)+".", strings.ToLower(hostname)+".")
	})
	if len(found) != 1 {
		return ""
	}
	return found[0].Name
}

func readNodeFile(path string, _ getenv) ([]Host, error) {
	hosts, err := Read(path)
	return OneSlotEach(hosts), err
}

// readPairs reads "alpha 2 beta 4".
func readPairs(text string, _ getenv) ([]Host, error) {
	var all tally
	for pair := range slices.Chunk(strings.Fields(text), 2) {
		if err := all.addCounted(pair); err != nil {
			return nil, err
		}
	}
	return all.hosts, nil
}

// readGridEngine reads lines of a host, its slots, a queue and a range of processors.
func readGridEngine(path string, _ getenv) ([]Host, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return parseLines(path, text, func(all *tally, line string) error { return all.addCounted(strings.Fields(line)) })
}

func readSlurm(list string, env getenv) ([]Host, error) {
	var all tally
	parts, _ := strconv.Atoi(env("SLURM_HET_SIZE")) // only a heterogeneous job has it
	if parts < 2 {
		err := all.addSlurm(list, "", env)
		return all.hosts, err
	}
	for part := range parts {
		suffix := fmt.Sprint("_HET_GROUP_", part)
		if err := all.addSlurm(env("SLURM_JOB_NODELIST"+suffix), suffix, env); err != nil {
			return nil, fmt.Errorf("component %d: %w", part, err)
		}
	}
	return all.hosts, nil
}

var slurmCount = regexp.MustCompile(`^(\d+)(?:\(x(\d{1,5})\))?$`)

// addSlurm pairs a list of hosts with counts such as "2(x3),1".
func (t *tally) addSlurm(list, suffix string, env getenv) error {
	names, err := hostlist.Expand(list, MostHosts)
	if err != nil {
		return err
	}
	variable := "SLURM_TASKS_PER_NODE" + suffix
	if env(variable) == "" {
		variable = "SLURM_JOB_CPUS_PER_NODE" + suffix
	}
	if env(variable) == "" {
		return errors.New("neither SLURM_TASKS_PER_NODE nor SLURM_JOB_CPUS_PER_NODE is set")
	}
	var counts []string
	for item := range strings.SplitSeq(env(variable), ",") {
		match := slurmCount.FindStringSubmatch(item)
		if match == nil {
			return fmt.Errorf("%s is %.80q, but accepts counts such as 2(x3),1", variable, env(variable))
		}
		repeats, _ := strconv.Atoi(cmp.Or(match[2], "1")) // it is a few digits
		counts = append(counts, slices.Repeat(match[1:2], repeats)...)
		if len(counts) > len(names) {
			break
		}
	}
	if len(counts) != len(names) {
		return fmt.Errorf("it has %d hosts, and %s is %.80q", len(names), variable, env(variable))
	}
	for i, name := range names {
		if err := t.addCounted([]string{name, counts[i]}); err != nil {
			return err
		}
	}
	return nil
}

// addCounted adds a host from its name and its count of slots, and ignores any further words.
func (t *tally) addCounted(words []string) error {
	switch len(words) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%.80q has no count of slots", words[0])
	}
	name, count := words[0], words[1]
	slots, err := parseNumber(fmt.Sprintf("the count of slots for %.80q", name), count, 0, MostPlacedRanks)
	if err != nil {
		return err
	}
	return t.addList(name, options{slots: slots, hasSlots: true})
}

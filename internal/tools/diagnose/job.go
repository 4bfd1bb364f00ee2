package diagnose

import (
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

// mostRanks bounds the size that a report can claim for its job.
const mostRanks = 1 << 24

// Job is what the reports of a job's ranks say together. A rank knows only of the departures of those
// that it is connected to, and ranks hear one after another that the job has grown.
type Job struct {
	ID   string `json:"id"`
	Size int    `json:"size"` // every rank that it has had
	// Lost has no rank that answered, and none that said goodbye to any other.
	Lost []int `json:"lost"`
	Left []int `json:"left"`
	// Unseen are the ranks that are neither in the view nor known to be gone.
	Unseen    []int `json:"unseen"`
	Newcomers int   `json:"newcomers"`
}

// A fate is how a rank has gone. The zero value is for one that is not known to have.
type fate uint8

const (
	lost fate = iota + 1
	left
)

// told gives "rank 2 was lost", and the like.
func (f fate) told(ranks []int, style rankWriter) string {
	if f == lost {
		return style(ranks) + verb(ranks, " was lost", " were lost")
	}
	return style(ranks) + verb(ranks, " has left", " have left")
}

// A job is a Job with its nodes.
type job struct {
	Job
	nodes     []*inspect.Node // in the order of their ranks
	byRank    map[int]*inspect.Node
	gone      map[int]fate
	newcomers []*inspect.Node // those in the view
	cutShort  bool            // some report's list of gone ranks was
}

// jobs needs the nodes in order.
func (v *View) jobs() (jobs []*job) {
	of := map[wire.ID]*job{}
	for i := range v.Nodes {
		n := &v.Nodes[i]
		if n.Job == nil {
			continue
		}
		if len(jobs) == 0 || jobs[len(jobs)-1].ID != n.Job.ID {
			jobs = append(jobs, &job{Job: Job{ID: n.Job.ID}, byRank: map[int]*inspect.Node{}, gone: map[int]fate{}})
		}
		j := jobs[len(jobs)-1]
		j.nodes, j.byRank[n.Job.Rank], of[n.ID] = append(j.nodes, n), n, j
	}
	for i := range v.Nodes {
		if op := atDoor(&v.Nodes[i]); op != nil && op.Peer != nil && of[*op.Peer] != nil {
			of[*op.Peer].newcomers = append(of[*op.Peer].newcomers, &v.Nodes[i])
		}
	}
	for _, j := range jobs {
		j.merge()
	}
	return jobs
}

func (j *job) merge() {
	j.Lost, j.Left, j.Unseen, j.Newcomers = []int{}, []int{}, []int{}, len(j.newcomers)
	note := func(rank int, f fate) {
		if rank >= 0 && rank < mostRanks {
			j.gone[rank], j.Size = max(j.gone[rank], f), max(j.Size, rank+1)
		}
	}
	for _, n := range j.nodes {
		j.Size, j.Newcomers = max(j.Size, min(n.Job.Size, mostRanks)), max(j.Newcomers, n.Job.Newcomers)
		j.cutShort = j.cutShort || n.Job.GoneOmitted > 0
		for _, rank := range n.Job.Lost {
			if !j.runs(rank) {
				note(rank, lost)
			}
		}
		for _, rank := range n.Job.Left {
			note(rank, left)
		}
	}
	for rank := range j.Size {
		switch {
		case j.gone[rank] == lost:
			j.Lost = append(j.Lost, rank)
		case j.gone[rank] == left:
			j.Left = append(j.Left, rank)
		case j.byRank[rank] == nil:
			j.Unseen = append(j.Unseen, rank)
		}
	}
}

func (j *job) runs(rank int) bool {
	n := j.byRank[rank]
	return n != nil && n.State == inspect.Running
}

// fateFor says whether a rank is gone as far as n is concerned, which it also is if it runs and n is cut off from it.
func (j *job) fateFor(n *inspect.Node, rank int) fate {
	if _, cutOff := slices.BinarySearch(n.Job.Lost, rank); cutOff {
		return max(j.gone[rank], lost)
	}
	return j.gone[rank]
}

// members gives a group's ranks in order. Reports do not list those of a large group that is scattered, so for that it
// gives only the ranks that are in the view.
func (j *job) members(g *inspect.Group) (ranks []int) {
	ranks = slices.Sorted(slices.Values(g.Members))
	for _, r := range g.MemberRanges {
		for rank := max(r.First, 0); rank <= min(r.Last, j.Size-1); rank++ {
			ranks = append(ranks, rank)
		}
	}
	if len(ranks) > 0 {
		return ranks
	}
	for _, n := range j.nodes {
		if slices.ContainsFunc(n.Job.Groups, func(other inspect.Group) bool { return other.ID == g.ID }) {
			ranks = append(ranks, n.Job.Rank)
		}
	}
	return ranks
}

const worldGroup = "world"

// groupOf finds the group that a space belongs to, if any. A grown group shares its space for messages with
// the one that it grew from, and stands for both.
func groupOf(n *inspect.Node, space string) (found *inspect.Group, collective bool) {
	if n.Job == nil || space == "" {
		return nil, false
	}
	for i := range n.Job.Groups {
		g := &n.Job.Groups[i]
		if space == g.CollectiveSpace {
			return g, true
		} else if space == g.MessageSpace && (found == nil || g.Size > found.Size) {
			found = g
		}
	}
	return found, false
}

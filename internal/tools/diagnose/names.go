package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/base/ranklist"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

// mostNamed is how many nodes a line names one by one.
const mostNamed = 3

func name(n *inspect.Node) string {
	if n.Job == nil {
		return nameOf(n.ID, nil, n.Label)
	}
	return nameOf(n.ID, &n.Job.Rank, n.Label)
}

// peerName names one of n's peers.
func peerName(n *inspect.Node, id wire.ID, rank *int) string {
	for i := 0; rank == nil && i < len(n.Peers); i++ {
		if n.Peers[i].ID == id {
			return nameOf(id, nil, n.Peers[i].Label)
		}
	}
	return nameOf(id, rank, inspect.Label{})
}

func nameOf(id wire.ID, rank *int, label inspect.Label) string {
	if rank != nil {
		return fmt.Sprint("rank ", *rank)
	}
	return cmp.Or(label.Text(), "node "+id.String())
}

// names gives "rank 2" or "ranks 0-3, 7" for ranks of one job. Any other nodes are listed one by one.
func names(nodes []*inspect.Node) string {
	var ranks []int
	for _, n := range nodes {
		if n.Job == nil || n.Job.ID != nodes[0].Job.ID {
			return some(nodes, name)
		}
		ranks = append(ranks, n.Job.Rank)
	}
	slices.Sort(ranks)
	return fewRanks(slices.Compact(ranks))
}

// some names the first few items, and counts the rest.
func some[T any](items []T, name func(T) string) string {
	var shown []string
	for _, item := range items[:min(len(items), mostNamed)] {
		shown = append(shown, name(item))
	}
	if more := len(items) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

// A rankWriter writes a sorted list of ranks.
type rankWriter func([]int) string

var fewRanks, manyRanks, allRanks = ranksUpTo(6), ranksUpTo(16), ranksUpTo(0)

func ranksUpTo(items int) rankWriter {
	const shortestStride = 7
	return func(ranks []int) string {
		strided := len(ranks) >= shortestStride && ranks[1]-ranks[0] > 1
		for i := 2; strided && i < len(ranks); i++ {
			strided = ranks[i]-ranks[i-1] == ranks[1]-ranks[0]
		}
		if strided {
			return fmt.Sprintf("ranks %d, %d, ..., %d", ranks[0], ranks[1], ranks[len(ranks)-1])
		}
		return ranklist.Style{Separator: ", ", ShortestRange: 3, MostItems: items}.Text(ranks)
	}
}

func verb[T any](subjects []T, one, many string) string { return either(len(subjects) == 1, one, many) }

func count(n int, noun string) string { return fmt.Sprint(n, " ", noun, either(n == 1, "", "s")) }

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// gather sorts items by a key into lists, which come in the order of their first items.
func gather[T any, K comparable](items []T, key func(T) K) (lists [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		at, seen := index[k]
		if !seen {
			at, index[k], lists = len(lists), len(lists), append(lists, nil)
		}
		lists[at] = append(lists[at], item)
	}
	return lists
}

func jobID(n *inspect.Node) string {
	if n.Job == nil {
		return ""
	}
	return n.Job.ID
}

package diagnose

import (
	"fmt"
	"slices"

	"github.com/sennit-go/sennit/internal/inspect"
)

const (
	leastRelative = 3 // nodes that share a relative peer or tag, below which it is plainer to give the numbers
	mostPatterns  = 4 // of peers and tags among traits that are otherwise the same
)

// A trait is something that a summary says of one node. Its text is before, peer, tag and after.
type trait struct {
	node          *inspect.Node
	before, after string
	peer          string  // empty if it has none
	rank          *int    // the peer's, if it is one rank
	tagText       string  // empty if it has none
	tag           *uint64 // if it is one tag
	group         string  // its ID, unless that is the world's

	seconds  float64
	messages int
	bytes    uint64
}

// A pattern is one way to say a trait's peer and tag.
type pattern struct{ peer, tag string }

// patterns gives the plain one first. The others say the peer or the tag in terms of the node's own rank, r.
func (t *trait) patterns() (all []pattern) {
	peers, tags := []string{t.peer}, []string{t.tagText}
	if job := t.node.Job; job != nil {
		if t.rank != nil {
			offset := *t.rank - job.Rank
			if 2*offset > job.Size { // round the ring
				offset -= job.Size
			} else if 2*offset <= -job.Size {
				offset += job.Size
			}
			peers = append(peers, "rank r"+signed(int64(offset)), fmt.Sprint("rank r xor ", *t.rank^job.Rank))
		}
		if t.tag != nil {
			tags = append(tags, "tag r"+signed(int64(*t.tag)-int64(job.Rank)))
			if t.rank != nil {
				tags = append(tags, "tag peer"+signed(int64(*t.tag)-int64(*t.rank)))
			}
		}
	}
	for _, tag := range tags {
		for _, peer := range peers {
			all = append(all, pattern{peer, tag})
		}
	}
	return all
}

func signed(n int64) string { return either(n == 0, "", fmt.Sprintf("%+d", n)) }

// A row is traits that one line describes.
type row struct {
	traits []*trait
	pattern
}

// rowsOf groups traits that are alike.
func rowsOf(traits []*trait) (rows []row) {
	type outline struct {
		before, after   string
		inGroup, tagged bool
	}
	for _, alike := range gather(traits, func(t *trait) outline { return outline{t.before, t.after, t.group != "", t.tagText != ""} }) {
		rows = append(rows, byPattern(alike)...)
	}
	return rows
}

// byPattern says each trait in the way that most others share. Too many ways are no pattern, and make one row.
func byPattern(traits []*trait) (rows []row) {
	options, shared := map[*trait][]pattern{}, map[pattern]int{}
	for _, t := range traits {
		options[t] = t.patterns()
		for _, p := range options[t] {
			shared[p]++
		}
	}
	choose := func(t *trait) pattern {
		best := options[t][0]
		for _, p := range options[t][1:] {
			if shared[p] >= leastRelative && shared[p] > shared[best] {
				best = p
			}
		}
		return best
	}
	for _, same := range gather(traits, choose) {
		if len(same) >= leastRelative {
			rows = append(rows, row{same, choose(same[0])})
			continue
		}
		for _, plain := range gather(same, func(t *trait) pattern { return options[t][0] }) {
			rows = append(rows, row{plain, options[plain[0]][0]})
		}
	}
	if len(rows) <= mostPatterns {
		return rows
	}
	slices.SortStableFunc(rows, func(a, b row) int { return len(b.traits) - len(a.traits) })
	kept := 0
	for kept < mostPatterns-1 && len(rows[kept].traits)*2*mostPatterns >= len(traits) {
		kept++
	}
	rest := row{pattern: rows[kept].pattern}
	for _, r := range rows[kept:] {
		rest.traits = append(rest.traits, r.traits...)
		rest.peer, rest.tag = either(r.peer == rest.peer, r.peer, "various peers"), either(r.tag == rest.tag, r.tag, "various tags")
	}
	return append(rows[:kept], rest)
}

// nodes gives each of the row's nodes once, in the order of their ranks.
func (r row) nodes() (nodes []*inspect.Node) {
	for _, same := range gather(r.traits, func(t *trait) *inspect.Node { return t.node }) {
		nodes = append(nodes, same[0].node)
	}
	slices.SortFunc(nodes, compareNodes)
	return nodes
}

// text gives all of the traits' text but before.
func (r row) text() string {
	text := r.peer + either(r.tag != "", ", "+r.tag, "") + r.traits[0].after
	switch groups := gather(r.traits, func(t *trait) string { return t.group }); {
	case len(groups) > 1:
		return text + fmt.Sprintf(" in %d groups", len(groups))
	case r.traits[0].group != "":
		return text + " in group " + r.traits[0].group
	}
	return text
}

// locate gives " in space NAME" or the ID of a group, whichever says where a space is.
func locate(n *inspect.Node, space string) (after, group string) {
	if g, _ := groupOf(n, space); g != nil {
		return "", groupName(g)
	}
	return place(n, space), ""
}

func groupName(g *inspect.Group) string { return either(g.ID == worldGroup, "", g.ID) }

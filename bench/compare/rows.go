package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

const mostBytes = 64 << 20 // in a whole buffer

// works are those that the programs in rank and peers can do.
var works = []string{
	"latency", "stream", "rewritten", "late", "bothways", "halo", "barrier",
	"allreduce", "reduce", "reducescatter", "broadcast", "alltoall", "allgather", "gather", "scatter",
	"put", "get", "fetchadd",
}

// A setting is how the contenders are started.
type setting struct {
	Transport string `json:"transport"` // within a host
	Ranks     int    `json:"ranks"`
	Hosts     int    `json:"hosts"`
	MPI       bool   `json:"mpi"`
	OneSided  bool   `json:"-"` // the peers run other programs for those works, with other settings
}

func (s setting) over() string {
	text := map[string]string{"shm": "shared memory", "tcp": "TCP"}[s.Transport]
	if s.Hosts > 1 {
		text += fmt.Sprintf(", %d hosts", s.Hosts)
	}
	if s.MPI {
		text += ", MPI"
	}
	return text
}

// twoOverTCP says whether TCP is what joins the ranks of a job of two.
func (s setting) twoOverTCP() bool { return s.Transport == "tcp" || s.Hosts > 1 }

func (s setting) String() string { return fmt.Sprintf("%s, %d ranks", s.over(), s.Ranks) }

// A row is a work at one size: that of a message, of one rank's block, or of a one-sided operation.
type row struct {
	Work  string `json:"work"`
	Bytes int    `json:"bytes"`
}

func (r row) String() string {
	if r.Work == "barrier" {
		return r.Work
	}
	return r.Work + " " + measure.Size(r.Bytes)
}

func (r row) is(works ...string) bool { return slices.Contains(works, r.Work) }

func (r row) windowed() bool { return r.is("stream", "rewritten", "late", "bothways") }

func (r row) oneSided() bool { return r.is("put", "get", "fetchadd") }

// window is how many requests a rank has under way at once.
func (r row) window() int {
	if r.windowed() && r.Bytes <= 4<<20 {
		return 64
	}
	return 2
}

// operations is how many messages, collectives or one-sided operations one step counts as.
func (r row) operations() int {
	if r.windowed() || r.is("latency") {
		return r.window()
	}
	return 1
}

func (r row) buffer(ranks int) int {
	if r.is("reducescatter", "alltoall", "allgather", "gather", "scatter") {
		return r.Bytes * ranks
	}
	return r.Bytes
}

// unfit says why the row cannot be measured in that setting, if it cannot, and whether that is so at every size.
func (r row) unfit(s setting) (why string, atEverySize bool) {
	switch {
	case s.Ranks != 2 && (r.windowed() || r.oneSided() || r.is("latency")):
		return "the work is for 2 ranks", true
	case s.MPI && r.oneSided():
		return "Sennit's MPI library has no windows", true
	case r.Bytes != 8 && r.is("fetchadd"):
		return "the counter is 8 B", false
	case r.Bytes%8 != 0 && r.is("allreduce", "reduce", "reducescatter"):
		return "the size is not a whole number of float64", false
	case r.buffer(s.Ranks) > mostBytes:
		return "the blocks together are over " + measure.Size(mostBytes), false
	}
	return "", false
}

// parseRow reads WORK:SIZE, barrier or fetchadd.
func parseRow(text string) (r row, err error) {
	work, size, sized := strings.Cut(text, ":")
	switch r.Work = work; {
	case !r.is(works...):
		err = fmt.Errorf("the works are %s", strings.Join(works, ", "))
	case r.is("barrier") && sized:
		err = errors.New("a barrier has no size")
	case r.is("barrier"):
	case r.is("fetchadd") && !sized:
		r.Bytes = 8
	case !sized:
		err = fmt.Errorf("give a size too, as in %s:64KiB", work)
	default:
		if r.Bytes, err = settings.ParseBytes(size); err == nil && (r.Bytes < 1 || r.Bytes > mostBytes) {
			err = fmt.Errorf("sizes go from 1 B to %s", measure.Size(mostBytes))
		}
	}
	if err != nil {
		return row{}, fmt.Errorf("cannot measure %q: %w", text, err)
	}
	return r, nil
}

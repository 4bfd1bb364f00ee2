package directory

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
)

func entry(rank int, host string) Entry {
	id := sennit.ID{7, byte(rank), byte(rank >> 8)}
	text, _ := id.MarshalText()
	e := Entry{ID: id, Launched: rank, Addr: fmt.Sprintf("%s@%s:%d,[fd00::1:%[3]d]:%[3]d", text, host, 1000+rank)}
	if host != "" {
		e.Process = process.Identity{Host: host, PID: 4_000_000 + rank, Start: fmt.Sprint(1<<40 + rank)}
	}
	return e
}

func TestEntriesSurvivePackingGrowingAndSending(t *testing.T) {
	var entries []Entry
	for rank, host := range []string{"b", "a", "", "b", "", "a", "c", "b", ""} {
		entries = append(entries, entry(rank, host))
	}
	entries[6].Launched, entries[7].Launched, entries[1].Addr = NotLaunched, 30, "odd"
	first := New(Job{"digest", true}, entries[:6])
	grown := first.Append(entries[6:7]).Append(entries[7:])
	sent, err := Parse(grown.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	for _, table := range []*Table{grown, sent} {
		var hosts [][]int
		for _, host := range table.Hosts() {
			hosts = append(hosts, host.Slice())
		}
		if want := [][]int{{0, 3, 7}, {1, 5}, {2}, {4}, {6}, {8}}; !reflect.DeepEqual(hosts, want) || table.Job != first.Job {
			t.Errorf("the hosts are %v, want %v; the job is %v", hosts, want, table.Job)
		}
		for rank, want := range entries {
			if got := table.At(rank); got != want || table.Find(want.ID) != rank {
				t.Errorf("rank %d is %+v, want %+v", rank, got, want)
			}
		}
	}
	if first.Len() != 6 || first.Hosts()[0].Len() != 2 || first.Find(entries[6].ID) != -1 {
		t.Error("growing has changed the first table")
	}
}

func TestARankTakes32Bytes(t *testing.T) {
	var entries []Entry
	for rank := range 10_000 {
		entries = append(entries, entry(rank, fmt.Sprint("host", rank/100)))
	}
	if size := len(New(Job{}, entries).Bytes()); size > 33*len(entries) {
		t.Errorf("the table has %d bytes", size)
	}
}

func FuzzParse(f *testing.F) {
	whole := New(Job{}, []Entry{entry(0, "a")}).Append([]Entry{entry(1, "b")}).Bytes()
	for i := range whole {
		changed := append([]byte{}, whole...)
		changed[i] ^= 1
		f.Add(changed)
		f.Add(whole[:i])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := Parse(data)
		for rank := 0; err == nil && rank < table.Len(); rank++ {
			if table.At(rank).ID != table.ID(rank) || table.Hosts()[table.Host(rank)].Index(rank) < 0 {
				t.Errorf("rank %d is inconsistent", rank)
			}
		}
	})
}

package segment

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
)

// holdings counts what this process has of segments.
type holdings struct{ descriptors, mappings, counted int }

func holdingsNow(t *testing.T) holdings {
	t.Helper()
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		t.Fatal(err)
	}
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	h := holdings{mappings: strings.Count(string(maps), "memfd:"+name), counted: int(mapped.Load())}
	for _, entry := range entries {
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); strings.Contains(target, "memfd:") { // the listing's own has gone
			h.descriptors++
		}
	}
	return h
}

func wantHoldings(t *testing.T, want holdings) {
	t.Helper()
	if got := holdingsNow(t); got != want {
		t.Errorf("the process has %+v, want %+v", got, want)
	}
}

// offered makes a segment, whose offer stands until the test ends. Nothing of any segment may be left then.
func offered(t *testing.T, ranks int) (*Segment, Offer) {
	t.Helper()
	s, offer, withdraw, err := Create(ranks)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		withdraw()
		s.Close()
		wantHoldings(t, holdings{})
	})
	return s, offer
}

// inFile gives every rank's own mapping of a real segment.
func inFile(t *testing.T, ranks int) []*Segment {
	t.Helper()
	first, offer := offered(t, ranks)
	views := []*Segment{first}
	for rank := 1; rank < ranks; rank++ {
		s, err := Open(os.Getpid(), offer, rank, ranks)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(s.Close)
		views = append(views, s)
	}
	return views
}

func TestPostsOutliveTheirPosterAndNothingOutlivesTheLast(t *testing.T) {
	first, offer, withdraw, err := Create(2)
	if err != nil {
		t.Fatal(err)
	}
	second, err := Open(os.Getpid(), offer, 1, 2)
	if err != nil {
		t.Fatal(err)
	}
	wantHoldings(t, holdings{descriptors: 1, mappings: 2, counted: 2})
	withdraw()
	wantHoldings(t, holdings{mappings: 2, counted: 2})
	if _, err := Open(os.Getpid(), offer, 1, 2); err == nil {
		t.Error("an offer that was withdrawn was opened")
	}
	room, _, err := first.Claim(1000)
	if err != nil {
		t.Fatal(err)
	}
	room[999] = 7
	first.Publish(5)
	first.Close()
	post(t, second, 0)
	if tag, data, err := second.Read(0, 1000); !second.Made(second.Current(0)) || err != nil || tag != 5 || data[999] != 7 {
		t.Errorf("the post has the tag %d and the error %v, or other data", tag, err)
	}
	second.Close()
	wantHoldings(t, holdings{})
}

func TestOpenRefusesWhatWasNotOffered(t *testing.T) {
	_, offer := offered(t, 3)
	_, total := sizes(3)
	at := func(fd int) Offer {
		changed := offer
		binary.LittleEndian.PutUint32(changed[:], uint32(fd))
		return changed
	}
	// lookalike offers a file with the segment's size and key.
	lookalike := func(fd int, err error) Offer {
		if err == nil {
			t.Cleanup(func() { closeDescriptor(fd) })
			_, err = unix.Pwrite(fd, offer.key(), 0)
		}
		if err == nil {
			err = unix.Ftruncate(fd, int64(total))
		}
		if err != nil {
			t.Fatal(err)
		}
		return at(fd)
	}
	wrongKey := offer
	wrongKey[OfferBytes-1]++
	wrongName, unsealed := lookalike(sys.SealedMemory("other", pageBytes, total)), lookalike(unix.MemfdCreate(name, unix.MFD_CLOEXEC))
	before := holdingsNow(t)
	for fault, c := range map[string]struct {
		offer Offer
		ranks int
		says  string
	}{
		"no offer":            {Offer{}, 3, "no segment was offered"},
		"a wrong key":         {wrongKey, 3, "another group's segment"},
		"a wrong size":        {offer, 4, "another group's segment"},
		"a wrong name":        {wrongName, 3, "is not a segment"},
		"a file with no seal": {unsealed, 3, "seal"},
		"a closed descriptor": {at(1 << 30), 3, "no such file"},
	} {
		if s, err := Open(os.Getpid(), c.offer, 1, c.ranks); s != nil || err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want an error that says %q", fault, err, c.says)
		}
		wantHoldings(t, before)
	}
}

func TestAStaleOfferDoesNotOpenTheNextSegment(t *testing.T) {
	s, stale, withdraw, err := Create(2)
	if err != nil {
		t.Fatal(err)
	}
	s.Close()
	withdraw()
	if _, fresh := offered(t, 2); fresh.descriptor() != stale.descriptor() {
		t.Fatalf("the descriptor %d was not used again", stale.descriptor())
	}
	if _, err := Open(os.Getpid(), stale, 1, 2); err == nil || !strings.Contains(err.Error(), "another group's") {
		t.Errorf("got %v", err)
	}
}

func TestAProcessHasAtMostSoManySegments(t *testing.T) {
	_, offer := offered(t, 2)
	open := func() *Segment {
		s, err := Open(os.Getpid(), offer, 1, 2)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	for range MostSegments - 2 {
		t.Cleanup(open().Close)
	}
	last := open()
	_, openErr := Open(os.Getpid(), offer, 1, 2)
	_, none, _, createErr := Create(2)
	for _, err := range []error{openErr, createErr} {
		if err == nil || !strings.Contains(err.Error(), "groups already") || none != (Offer{}) {
			t.Errorf("one more gives %v, and the offer %v", err, none)
		}
	}
	wantHoldings(t, holdings{descriptors: 1, mappings: MostSegments, counted: MostSegments})
	last.Close()
	open().Close()
}

func TestMemoryIsTakenOnlyAsItIsUsed(t *testing.T) {
	for _, ranks := range []int{2, 8, MostRanks} {
		t.Run("", func(t *testing.T) {
			first, offer := offered(t, ranks)
			views := []*Segment{first}
			for rank := 1; rank < ranks; rank++ {
				views = append(views, view(first.memory, rank, ranks))
			}
			// The kernel may give huge pages, unless it is told not to.
			if err := unix.Madvise(first.memory, unix.MADV_NOHUGEPAGE); err != nil && err != unix.EINVAL {
				t.Fatal(err)
			}
			taken := func() int {
				var file unix.Stat_t
				if err := unix.Fstat(offer.descriptor(), &file); err != nil {
					t.Fatal(err)
				}
				return int(file.Blocks) * 512
			}
			// rounds has rank 0 post so many bytes each time, and gives how much more memory is taken than at first.
			start := taken()
			rounds := func(count, length int) int {
				for range count {
					post(t, first, length)
					for _, s := range views[1:] {
						post(t, s, InlineBytes)
					}
				}
				return taken() - start
			}
			outboxesAt, _ := sizes(ranks)
			most, page := MostBytes(ranks), os.Getpagesize()
			if start < outboxesAt || start > outboxesAt+page {
				t.Errorf("a new segment of %d ranks has taken %d bytes, and its slots end at %d", ranks, start, outboxesAt)
			}
			if more := rounds(2*mostSlots, InlineBytes); more != 0 {
				t.Errorf("the shortest posts of %d ranks take %d bytes", ranks, more)
			}
			if more := rounds(1, 1000); more == 0 || more > reserveBytes+page {
				t.Errorf("one short post among %d ranks takes %d bytes", ranks, more)
			}
			if more := rounds(most/2048, 1000); more > min(most, most/2+reserveBytes)+page {
				t.Errorf("short posts that fill a quarter of an outbox take %d bytes among %d ranks", more, ranks)
			}
			if more := rounds(most/200, 1000); more > 2*most+page {
				t.Errorf("short posts that are read at once take %d bytes among %d ranks", more, ranks)
			}
			if more := rounds(4, most); more < 2*most-page || more > 2*most+page {
				t.Errorf("the longest posts of one rank of %d take %d bytes, and its outbox has %d", ranks, more, 2*most)
			}
			// exchanges has rank 0 and the last give each other so many bytes, and gives how much memory all exchanges have taken.
			start = taken()
			last, cell := views[ranks-1], CellBytes(ranks)
			exchanges := func(length int) int {
				for range 3 {
					give(t, first, last.rank, length)
					give(t, last, 0, length)
					rounds(1, 0)
					first.Take(last.rank, length)
					last.Take(0, length)
				}
				return taken() - start
			}
			if more := exchanges(0); more != 0 {
				t.Errorf("empty exchanges among %d ranks take %d bytes", ranks, more)
			}
			for _, length := range []int{1, cell / 2, cell} {
				// Each of the two cells is reserved in whole pages from its start, which need not be that of a page.
				if more := exchanges(length); more < 2*length-page || more == 0 || more > 2*(length+2*page) {
					t.Errorf("exchanges of %d bytes among %d ranks take %d", length, ranks, more)
				}
			}
		})
	}
}

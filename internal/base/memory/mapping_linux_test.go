package memory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/base/sys"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func made(t *testing.T, size int) *Mapping {
	t.Helper()
	m, err := Make(t.Context(), size)
	must(t, err)
	return m
}

// opened maps m again, as another process would.
func opened(t *testing.T, m *Mapping) *Mapping {
	t.Helper()
	file, err := unix.Dup(m.File())
	must(t, err)
	other, err := Open(file)
	must(t, err)
	return other
}

func reservedBytes(t *testing.T, m *Mapping) int {
	var status unix.Stat_t
	must(t, unix.Fstat(m.File(), &status))
	return int(status.Blocks) * 512
}

func isOpen(file int) bool {
	_, err := unix.FcntlInt(uintptr(file), unix.F_GETFD, 0)
	return err == nil
}

func zeros(b []byte) bool { return bytes.Count(b, []byte{0}) == len(b) }

// wantInUse counts this process's mappings of buffers, and its descriptors for them.
func wantInUse(t *testing.T, mappings, descriptors int) {
	t.Helper()
	const name = "memfd:sennit-buffer"
	areas, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	entries, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	open := 0
	for _, entry := range entries {
		target, _ := os.Readlink("/proc/self/fd/" + entry.Name()) // that of the listing has gone
		open += strings.Count(target, name)
	}
	if mapped := strings.Count(string(areas), name); mapped != mappings || open != descriptors {
		t.Errorf("%d mappings and %d descriptors, want %d and %d", mapped, open, mappings, descriptors)
	}
}

func writeFaults(b []byte) (faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { faulted = recover() != nil }()
	b[0] = 1
	return false
}

func TestMakeReservesEveryPage(t *testing.T) {
	page := os.Getpagesize()
	for _, size := range []int{page, 256 << 10, 256<<10 + page, 40*mib + page} {
		m := made(t, size)
		if reserved := reservedBytes(t, m); len(m.Bytes) != size || reserved < size || !zeros(m.Bytes) {
			t.Errorf("for %d bytes it has %d, with %d reserved, or they are not zeros", size, len(m.Bytes), reserved)
		}
		if unix.Ftruncate(m.File(), 0) == nil {
			t.Error("it can be shrunk")
		}
		m.Close()
	}
	wantInUse(t, 0, 0)
}

func TestAMakeThatFailsLeavesNothing(t *testing.T) {
	if _, err := Make(t.Context(), 1<<50); !errors.Is(err, ErrNoRoom) {
		t.Errorf("for 1 PiB, got %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Make(ended, 8*mib); !errors.Is(err, context.Canceled) || errors.Is(err, ErrNoRoom) {
		t.Errorf("after the context's end, got %v", err)
	}
	wantInUse(t, 0, 0)
}

func TestOpenSharesTheMemoryAndOutlastsItsMaker(t *testing.T) {
	m := made(t, mib)
	other := opened(t, m)
	m.Bytes[0], other.Bytes[mib-1] = 1, 2
	if len(other.Bytes) != mib || !bytes.Equal(m.Bytes, other.Bytes) {
		t.Error("the two mappings differ")
	}
	m.Close()
	if other.Bytes[0] != 1 {
		t.Error("the contents went with the maker")
	}
	other.Close()
	wantInUse(t, 0, 0)
}

func TestOpenRefusesMemoryThatCouldFaultOrCostIt(t *testing.T) {
	unsealed, err := unix.MemfdCreate("test", unix.MFD_ALLOW_SEALING)
	must(t, err)
	must(t, unix.Fallocate(unsealed, 0, 0, mib))
	ordinary, err := unix.Open(t.TempDir()+"/file", unix.O_CREAT|unix.O_RDWR, 0o600)
	must(t, err)
	_, err = unix.Write(ordinary, make([]byte, mib))
	must(t, err)
	sparse, err := sys.SealedMemory("test", os.Getpagesize(), 8*mib)
	must(t, err)
	empty, err := sys.SealedMemory("test", os.Getpagesize(), 0)
	must(t, err)
	for _, test := range []struct {
		name string
		file int
		says string
	}{
		{"unsealed", unsealed, "not sealed"}, {"ordinary", ordinary, "shared segment"}, {"sparse", sparse, "not all reserved"}, {"empty", empty, "mapping 0 bytes"},
	} {
		if m, err := Open(test.file); m != nil || !strings.Contains(fmt.Sprint(err), test.says) || isOpen(test.file) {
			t.Errorf("for the %s file, got %v, or it is still open", test.name, err)
		}
	}
}

func TestReadOnlyIsTheSameMemoryWhereAWriteFaults(t *testing.T) {
	m := made(t, mib)
	view := m.ReadOnly()
	m.Bytes[0] = 7
	if !writeFaults(view) || len(view) != mib || view[0] != 7 {
		t.Errorf("a write did not fault, or the view has %d bytes and starts with %d", len(view), view[0])
	}
	if Address(m.ReadOnly()) != Address(view) {
		t.Error("it made another view")
	}
	wantInUse(t, 2, 1)
	m.Close()
	wantInUse(t, 0, 0)
}

func TestDiscardFreesThePagesThatAnotherStillMaps(t *testing.T) {
	m := made(t, mib)
	defer m.Close()
	other := opened(t, m)
	defer other.Close()
	other.Bytes[0] = 1
	m.Discard()
	if reserved := reservedBytes(t, other); reserved != 0 || !zeros(other.Bytes) {
		t.Errorf("%d bytes are reserved, or the contents remain", reserved)
	}
}

func TestBlankPartsAMappingFromItsMemory(t *testing.T) {
	m := made(t, mib)
	defer m.Close()
	other := opened(t, m)
	defer other.Close()
	m.Bytes[0] = 7
	Blank(other.Bytes)
	if !zeros(other.Bytes) || writeFaults(other.Bytes) || m.Bytes[0] != 7 {
		t.Error("it is not private zeros")
	}
	wantInUse(t, 1, 2)
}

func TestMemoryThatIsReachedStaysUsableAfterClose(t *testing.T) {
	m := made(t, mib)
	m.Reached, m.Bytes[0] = true, 7
	m.Close()
	wantInUse(t, 0, 0)
	if !zeros(m.Bytes) || writeFaults(m.Bytes) {
		t.Error("it is not blank")
	}
	runtime.KeepAlive(m)
}

func TestMemoryOnTheHeapIsLeftAlone(t *testing.T) {
	m := OnHeap([]byte{7})
	view := m.ReadOnly()
	m.Discard()
	m.Close()
	if m.File() != -1 || Address(view) != Address(m.Bytes) || m.Bytes[0] != 7 {
		t.Errorf("got %+v", m)
	}
}

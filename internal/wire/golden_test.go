package wire

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/golden"
)

func TestGoldenFrames(t *testing.T) {
	pinned := golden.Open(t, "frames")
	hello, words := []byte("hello"), make([]byte, 16)
	PutWord(words, 0, 0x3132333435363738)
	PutWord(words, 1, 0x4142434445464748)
	long := append(words, make([]byte, 16)...)
	var flagsSeen [len(shapes)]Flags
	var kindSeen [len(shapes)]bool
	for name, f := range map[string]struct {
		kind    Kind
		flags   Flags
		payload []byte
	}{
		"Eager": {Eager, 0, hello}, "Eager, empty": {Eager, 0, nil},
		"Announce": {Announce, 0, words[:8]}, "Announce, ahead": {Announce, Ahead, words[:8]},
		"Pull": {Pull, 0, nil}, "Pull, awaited": {Pull, Awaited, nil},
		"Stop": {Stop, 0, nil}, "Done": {Done, 0, nil},
		"Refuse": {Refuse, 0, nil}, "Refuse, canceled": {Refuse, Canceled, nil},
		"Withdraw": {Withdraw, 0, nil}, "Retract": {Retract, 0, nil},
		"Want": {Want, 0, words}, "Return": {Return, 0, words}, "Credit": {Credit, 0, words},
		"Credit, answer": {Credit, Answer, words}, "Credit, dry": {Credit, Dry, words},
		"Credit, recall": {Credit, Recall, words}, "Credit, full": {Credit, Full, words},
		"Shut": {Shut, 0, nil}, "Sync": {Sync, 0, nil}, "Dialed": {Dialed, 0, nil}, "Bye": {Bye, 0, nil},
		"Data": {Data, 0, hello}, "Data, receipt": {Data, Receipt, hello}, "Ack": {Ack, 0, nil},
		"End": {End, 0, nil}, "End, aborted": {End, Aborted, nil}, "End, gave up": {End, Aborted | GaveUp, nil},
		"End, breach": {End, Aborted | Breach, nil}, "Shut, answer": {Shut, Answer, nil},
		"Return, deferred": {Return, Deferred, words}, "Resume": {Resume, 0, nil},
		"Refuse, in a space": {Refuse, InSpace, nil}, "Credit, full in a space": {Credit, Full | InSpace, words},
		"Seek": {Seek, 0, words[:8]}, "Found": {Found, 0, words[:8]}, "Found, nothing": {Found, Nothing, words[:8]},
		"Decline": {Decline, 0, nil}, "Place": {Place, 0, nil}, "Tags": {Tags, 0, words},
		"Scan": {Scan, 0, nil}, "Scan, restart": {Scan, Restart, nil}, "Scan, wait": {Scan, Wait, nil},
		"Eager, given": {Eager, Given, long[:16]}, "Eager, lent": {Eager, Given | ReadOnly, long[:16]}, "Announce, shared": {Announce, Shared, long},
		"Announce, given": {Announce, Shared | Given, long}, "Announce, lent at once": {Announce, Shared | Given | ReadOnly | AtOnce, long}, "Map": {Map, 0, nil},
		"Mapped": {Mapped, 0, nil}, "Mapped, refused": {Mapped, Refused, nil}, "Unmap": {Unmap, 0, nil},
		"Release": {Release, 0, nil}, "Release, tainted": {Release, Tainted, nil}, "Open": {Open, 0, long[:24]},
		"Put": {Put, 0, long[:8]}, "Put, notifies": {Put, Notifies, long[:24]}, "Get": {Get, 0, long[:8]},
		"Atomic": {Atomic, 0, long[:24]}, "Transfer": {Transfer, 0, long[:16]}, "Transfer, writes": {Transfer, Writes, long[:16]},
		"Transfer, writes ahead": {Transfer, Writes | Ahead, long[:16]}, "Reply": {Reply, 0, long[:8]}, "Reply, refused": {Reply, Refused, nil},
		"Reply, bulk": {Reply, Bulk, nil}, "Reply, leaving": {Reply, Refused | Bulk | Leaving, nil}, "Revoke": {Revoke, 0, nil},
		"Left": {Left, 0, nil}, "Announce, checked": {Announce, Checked, words[:8]}, "Found, checked": {Found, Checked, words[:8]},
		"Pull, direct": {Pull, Direct, nil}, "Reply, faulted": {Reply, Refused | Bulk | Faulted, nil},
		"Unmap, on a device": {Unmap, OnDevice, nil}, "Export": {Export, 0, words[:8]}, "Check": {Check, 0, nil}, "Sound": {Sound, 0, nil},
	} {
		h := Header{Kind: f.kind, Flags: f.flags, Len: uint32(len(f.payload)), Seq: 0x0102030405060708, Space: 0x1112131415161719, Tag: 0x2122232425262728}
		pinned.WantBytes(name, append(h.Append(nil), f.payload...))
		var parsed Header
		frame := pinned.Bytes(name)
		if err := parsed.Parse(frame); err != nil || parsed != h || len(f.payload) == 16 && Word(frame[HeaderBytes:], 1) != 0x4142434445464748 {
			t.Errorf("%s parses as %+v, with error %v", name, parsed, err)
		}
		if f.kind == Eager && f.flags == 0 {
			quick := make([]byte, HeaderBytes)
			if PutEager(quick, len(f.payload), h.Seq, h.Space, h.Tag); !bytes.HasPrefix(frame, quick) || !IsEager(frame, len(f.payload), h.Seq, h.Space) || TagOf(frame) != h.Tag {
				t.Errorf("the fast path differs on %s", name)
			}
		}
		kindSeen[f.kind] = true
		flagsSeen[f.kind] |= f.flags
	}
	for kind := 1; kind < len(shapes); kind++ {
		if !kindSeen[kind] || flagsSeen[kind] != shapes[kind].flags {
			t.Errorf("kind %d, or one of its flags, is not pinned", kind)
		}
	}
	var unsequenced []int
	for kind := 1; kind < len(shapes); kind++ {
		if !Kind(kind).Sequenced() {
			unsequenced = append(unsequenced, kind)
		}
	}
	pinned.Want("limits", fmt.Sprintf("eager %d, data %d, tags %d, unasked pull %x, not sequenced %v", shapes[Eager].most, shapes[Data].most, MaxTags, uint64(AheadPull), unsequenced))
	pinned.Want("limits of regions", fmt.Sprintf("small %d, key %d, data of a get %x", MaxSmallBytes, KeyBytes, uint64(GetMessage)))
}

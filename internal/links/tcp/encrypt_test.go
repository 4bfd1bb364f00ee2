package tcp

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/golden"
)

// A cable is a socket whose writes can be read back. It moves up to some() bytes a call.
type cable struct {
	Socket
	bytes.Buffer
	some  func() int
	ended bool
}

func (w *cable) Write(bufs [][]byte) (int, error) {
	return w.Buffer.Write(bufs[0][:min(len(bufs[0]), w.some())])
}

func (w *cable) Read(bufs [][]byte) (int, error) {
	if w.Len() == 0 && w.ended {
		return 0, io.EOF
	}
	return copy(bufs[0], w.Next(min(len(bufs[0]), w.some()))), nil
}

func (*cable) Arm(bool) bool { return true }
func (*cable) Unsent() int   { return 0 }

var testSecret = []byte("thirty-two bytes of a test's key")

func all() int { return 1 << 30 }

func looped(w *cable) Socket { return Encrypt(w, testSecret, testSecret) }

func sealedAs(t testing.TB, records ...string) []byte {
	w := &cable{some: all}
	s := looped(w)
	for _, text := range records {
		if n, err := s.Write([][]byte{[]byte(text)}); n != len(text) || err != nil {
			t.Fatalf("wrote %d of %q: %v", n, text, err)
		}
	}
	return w.Bytes()
}

// opened reads until an error, or until it would wait, when the error is nil.
func opened(sealed []byte, ended bool) (got string, _ error) {
	s := looped(&cable{Buffer: *bytes.NewBuffer(bytes.Clone(sealed)), some: all, ended: ended})
	for buf := make([]byte, 7); ; {
		n, err := s.Read([][]byte{buf})
		if got += string(buf[:n]); n == 0 && (err != nil || !ended) {
			return got, err
		}
	}
}

func TestRecordsSurviveAnyCutOfReadsAndWrites(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func() int { return random.IntN(4 << random.IntN(19)) }
		cut := func(b []byte) (bufs [][]byte) {
			for ; len(b) > 0 && (bufs == nil || random.IntN(5) > 0); b = b[len(bufs[len(bufs)-1]):] {
				bufs = append(bufs, b[:min(len(b), 1+some())])
			}
			return bufs
		}
		out := make([]byte, 2<<20)
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(out) // it never fails
		w := &cable{some: some}
		s, in, sent, got := looped(w), make([]byte, len(out)), 0, 0
		for got < len(in) {
			if sent < len(out) {
				n, err := s.Write(cut(out[sent:]))
				must(t, err)
				sent += n
			}
			n, err := s.Read(cut(in[got:]))
			must(t, err)
			if got += n; w.Len() == 0 && s.Arm(false) && got < sent-s.Unsent() {
				t.Fatalf("seed %d: it would sleep with %d bytes read of %d that have gone", seed, got, sent-s.Unsent())
			}
		}
		if e := s.(*encrypted); !bytes.Equal(in, out) || sent != len(out) || e.in.batch != nil || e.out.batch != nil {
			t.Fatalf("seed %d: the bytes differ, or an idle socket holds a batch", seed)
		}
	}
}

func TestNoChangedByteIsReadOrWaitedFor(t *testing.T) {
	sealed := sealedAs(t, "first", "second")
	boundary := len("first") + recordExtraBytes
	for at := range sealed {
		for bit := range 8 {
			changed := bytes.Clone(sealed)
			changed[at] ^= 1 << bit
			want := ""
			if at >= boundary {
				want = "first"
			}
			if got, err := opened(changed, false); got != want || !errors.Is(err, ErrAltered) {
				t.Fatalf("with bit %d of byte %d flipped, got %q and %v", bit, at, got, err)
			}
		}
	}
	first, second := sealed[:boundary], sealed[boundary:]
	for name, c := range map[string]struct {
		sealed []byte
		want   string
		err    error
	}{
		"whole":    {sealed, "firstsecond", io.EOF},
		"dropped":  {second, "", ErrAltered},
		"repeated": {slices.Concat(first, first), "first", ErrAltered},
		"cut":      {sealed[:len(sealed)-1], "first", io.ErrUnexpectedEOF},
	} {
		if got, err := opened(c.sealed, true); got != c.want || err != c.err {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
}

func TestGoldenRecords(t *testing.T) {
	pinned := golden.Open(t, "records")
	pinned.WantBytes("the first two", sealedAs(t, "one", "two"))
	c := recordCipher{secret: testSecret}
	for range recordsPerKey {
		c.next()
	}
	pinned.WantBytes("the first under the second key", c.seal(nil, []byte("one")))
}

func FuzzRecords(f *testing.F) {
	const said = "firstsecond"
	f.Add(sealedAs(f, said[:5], said[5:]))
	f.Fuzz(func(t *testing.T, sealed []byte) {
		if got, err := opened(sealed, true); err == nil || got != "" && got != said[:5] && got != said {
			t.Errorf("got %q and %v", got, err)
		}
	})
}

func BenchmarkRecords(b *testing.B) {
	s, data := looped(&cable{some: all}), [][]byte{make([]byte, 128<<10)}
	b.SetBytes(int64(len(data[0])))
	for b.Loop() {
		_, _ = s.Write(data)
		if n, err := s.Read(data); n != len(data[0]) {
			b.Fatal(n, err)
		}
	}
}

package pmi

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/testing/pmitest"
)

func start(t *testing.T, server *pmitest.Server) *Client {
	t.Helper()
	ours, theirs := net.Pipe()
	t.Cleanup(func() { _ = ours.Close() })
	go server.Serve(theirs)
	c := NewClient(ours)
	if err := c.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestValuesOfAnyLength(t *testing.T) {
	for _, limit := range []int{16, 64, 1 << 20} {
		for _, length := range []int{0, 1, 6, 7, 8, 31, 255, 256, 9000} {
			c, ctx := start(t, pmitest.New("kvs_1", 1, limit)), t.Context()
			want := strings.Repeat("a= \n\x00z", length)[:length]
			if err := errors.Join(c.Put(ctx, "k", want), c.Barrier(ctx)); err != nil {
				t.Fatal(err)
			}
			if got, err := c.Get(ctx, "k"); err != nil || got != want {
				t.Errorf("limit %d, length %d: got %.40q, %v", limit, length, got, err)
			}
		}
	}
}

func TestRefusalQuotesTheLauncher(t *testing.T) {
	_, err := start(t, pmitest.New("kvs_1", 1, 1024)).Get(t.Context(), "absent")
	if err == nil || !strings.Contains(err.Error(), `"bad request"`) {
		t.Fatalf("got %v", err)
	}
}

func TestBarrierEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := start(t, pmitest.New("kvs_1", 2, 1024)).Barrier(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
	})
}

// A script is a launcher that says fixed things.
type script struct {
	net.Conn
	io.Reader
}

func (s script) Read(p []byte) (int, error)  { return s.Reader.Read(p) }
func (s script) Write(p []byte) (int, error) { return len(p), nil }

const greeting = "cmd=response_to_init rc=0\ncmd=maxes vallen_max=64\ncmd=my_kvsname kvsname=k\n"

func TestBadReplies(t *testing.T) {
	for replies, want := range map[string]string{
		"":                                  "hung up",
		"HTTP/1.1 400\n":                    "not a PMI reply",
		"cmd=a cmd=b\n":                     "not a PMI reply",
		"cmd=barrier_out\n":                 "not response_to_init",
		"cmd=response_to_init rc=-1\n":      "refused",
		strings.Repeat("x", 1e5):            "longer than",
		"cmd=response_to_init\ncmd=maxes\n": "vallen_max",
		strings.Replace(greeting, "=k\n", "=\n", 1):                   "not a name",
		greeting + "cmd=get_result value=61\n":                        "not what a rank put",
		greeting + strings.Repeat("cmd=get_result value=61m\n", 5000): "no end",
	} {
		c := NewClient(script{Reader: strings.NewReader(replies)})
		err := c.Start(context.Background())
		if err == nil {
			_, err = c.Get(context.Background(), "k")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %q", replies, err, want)
		}
	}
}

func TestAdoptTakesOnlyAnInheritedSocket(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	file, err := unix.Open(os.DevNull, unix.O_RDONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _, _ = unix.Close(pair[0]), unix.Close(pair[1]), unix.Close(file) }()
	conn, err := Adopt(pair[0])
	if err != nil {
		t.Fatal(err)
	}
	if err := conn.Close(); err != nil {
		t.Fatal(err)
	}
	// Having been adopted, the socket is still open, and no child inherits it.
	for fd, want := range map[int]string{pair[0]: "not inherited", file: "not a stream socket", 1 << 30: "not open"} {
		if _, err := Adopt(fd); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParseReply(f *testing.F) {
	f.Add("cmd=get_result rc=0 msg=success value=61z\n")
	f.Add("cmd=put_result rc=-1 msg=no such = key")
	f.Fuzz(func(t *testing.T, line string) {
		r, err := parseReply(line)
		if err != nil {
			return
		}
		var written strings.Builder
		for key, value := range r {
			written.WriteString(key + "=" + value + " ")
		}
		if again, err := parseReply(written.String()); err != nil || !maps.Equal(again, r) {
			t.Fatalf("%q, written out, reads as %q, %v", r, again, err)
		}
	})
}

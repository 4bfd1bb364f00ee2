package supervised

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

// propose calls BreakTie in the background, and gives its results as text.
func propose(ctx context.Context, c *Client, group uint64, rank int) <-chan string {
	result := make(chan string, 1)
	go func() { result <- fmt.Sprint(c.BreakTie(ctx, group, rank)) }()
	return result
}

func TestTheLaunchersAnswerBreaksATie(t *testing.T) {
	s, l := serve(t)
	c := dial(value(s, 2), root, 2)
	const group = 1<<63 + 5
	for anchor, want := range map[int]string{0: "0 <nil>", 1 << 20: "1048576 <nil>", NoRegister: "0 " + errNoRegister.Error()} {
		result := propose(t.Context(), c, group, 7)
		if asked := <-l.ties; asked != (record{kindTie, 7, group}) {
			t.Fatalf("the launcher was asked %+v", asked)
		}
		s.TieBroken(group+1, 3)
		s.TieBroken(group, anchor)
		if got := <-result; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNoTieIsBrokenWithoutTheLauncher(t *testing.T) {
	if _, err := (*Client)(nil).BreakTie(t.Context(), 1, 0); !errors.Is(err, errUnsupervised) {
		t.Errorf("with no supervisor: %v", err)
	}
	s, l := serve(t)
	c, other := dial(value(s, 2), root, 2), dial(value(s, 3), root, 3)
	if _, err := c.BreakTie(t.Context(), 1, -1); err == nil {
		t.Error("a negative anchor was proposed")
	}
	want := func(result <-chan string, err error) {
		t.Helper()
		if got := <-result; got != "0 "+err.Error() {
			t.Errorf("got %q, want %v", got, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := propose(ctx, c, 1, 0)
	<-l.ties
	cancel()
	want(cancelled, context.Canceled)

	cutOff := propose(t.Context(), other, 2, 0)
	<-l.ties
	if err := other.conn.Close(); err != nil {
		t.Fatal(err)
	}
	want(cutOff, errLauncherLost)

	waiting := propose(t.Context(), c, 3, 0)
	<-l.ties
	s.LauncherLost()
	want(waiting, errLauncherLost)
	want(propose(t.Context(), c, 4, 0), errLauncherLost)
}

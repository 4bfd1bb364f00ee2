// Package pmi is a client of PMI-1.1, by which Hydra, Slurm and others let the ranks of a job share
// a few values. Each request and each reply is one line, strictly in turn.
package pmi

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"strconv"
	"strings"
	"time"
)

const (
	// Slurm takes a request in one read of 1,024 bytes, whatever limits it states.
	mostValueBytes = 512
	mostNameBytes  = 256

	mostReplyBytes = 4 << 10
	mostPieces     = 4 << 10

	// A long value is stored in pieces under numbered keys. Each ends with more, except the final one.
	more, last = "m", "z"
)

// A Client serves one goroutine, and is of no use after an error.
type Client struct {
	// Name is that of the job's key space, which the launcher makes different for each job.
	Name string

	conn       net.Conn
	replies    *bufio.Reader
	pieceBytes int
}

// NewClient talks over conn, which the caller closes.
func NewClient(conn net.Conn) *Client {
	return &Client{conn: conn, replies: bufio.NewReaderSize(conn, mostReplyBytes)}
}

// Introduce comes before Start on a connection to a port, where the launcher cannot tell which
// process has connected. It gives the rank and the size, as the launcher wrote them.
func (c *Client) Introduce(ctx context.Context, id int) (rank, size string, err error) {
	settings := reply{}
	err = c.during(ctx, "initack", func() error {
		if _, err := c.exchange("initack pmiid="+strconv.Itoa(id), "initack"); err != nil {
			return err
		}
		for range []string{"size", "rank", "debug"} {
			r, err := c.read("set")
			if err != nil {
				return err
			}
			maps.Copy(settings, r)
		}
		return nil
	})
	return settings["rank"], settings["size"], err
}

// Start greets the launcher.
func (c *Client) Start(ctx context.Context) error {
	if _, err := c.request(ctx, "init pmi_version=1 pmi_subversion=1", "response_to_init"); err != nil {
		return err
	}
	r, err := c.request(ctx, "get_maxes", "maxes")
	if err != nil {
		return err
	}
	most, err := strconv.Atoi(r["vallen_max"])
	if err != nil || most < 16 {
		return fmt.Errorf("PMI get_maxes: a vallen_max of %.20q is of no use", r["vallen_max"])
	}
	c.pieceBytes = (min(most, mostValueBytes) - len(last) - 1) / 2 // the limit counts C's final zero
	if r, err = c.request(ctx, "get_my_kvsname", "my_kvsname"); err != nil {
		return err
	}
	if c.Name = r["kvsname"]; c.Name == "" || len(c.Name) > mostNameBytes || strings.Contains(c.Name, " ") {
		return fmt.Errorf("PMI get_my_kvsname: %.80q is not a name", c.Name)
	}
	return nil
}

// AppNumber gives the place of this rank's program among those of the launcher's command line.
func (c *Client) AppNumber(ctx context.Context) (n int, known bool) {
	r, _ := c.request(ctx, "get_appnum", "appnum") // if the launcher has gone, the next request says so
	n, err := strconv.Atoi(r["appnum"])
	return n, err == nil && n >= 0
}

// Put stores any text, over as many keys as it takes. Nobody can get it until after a barrier.
func (c *Client) Put(ctx context.Context, key, value string) error {
	for i, end := 0, more; end == more; i++ {
		piece := value[:min(len(value), c.pieceBytes)]
		if value = value[len(piece):]; value == "" {
			end = last
		}
		request := fmt.Sprintf("put kvsname=%s key=%s-%d value=%x%s", c.Name, key, i, piece, end)
		if _, err := c.request(ctx, request, "put_result"); err != nil {
			return err
		}
	}
	return nil
}

// Get gives what some rank has put.
func (c *Client) Get(ctx context.Context, key string) (string, error) {
	var value []byte
	for i := range mostPieces {
		r, err := c.request(ctx, fmt.Sprintf("get kvsname=%s key=%s-%d", c.Name, key, i), "get_result")
		if err != nil {
			return "", err
		}
		digits, isLast := strings.CutSuffix(r["value"], last)
		goesOn := false
		if !isLast {
			digits, goesOn = strings.CutSuffix(digits, more)
		}
		if value, err = hex.AppendDecode(value, []byte(digits)); err != nil || !isLast && !goesOn {
			return "", fmt.Errorf("PMI get: %.80q is not what a rank put", r["value"])
		}
		if isLast {
			return string(value), nil
		}
	}
	return "", errors.New("PMI get: the value has no end")
}

// Barrier waits until every rank has called it.
func (c *Client) Barrier(ctx context.Context) error {
	_, err := c.request(ctx, "barrier_in", "barrier_out")
	return err
}

// Finalize tells the launcher not to treat the end of the connection as a failure.
func (c *Client) Finalize(ctx context.Context) error {
	_, err := c.request(ctx, "finalize", "finalize_ack")
	return err
}

func (c *Client) request(ctx context.Context, text, want string) (r reply, err error) {
	name, _, _ := strings.Cut(text, " ")
	if err := c.during(ctx, name, func() error { r, err = c.exchange(text, want); return err }); err != nil {
		return nil, err
	}
	return r, nil
}

// during runs talk, interrupts it when ctx ends, and puts the name of the request in its error.
func (c *Client) during(ctx context.Context, name string, talk func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = c.conn.SetDeadline(time.Unix(1, 0)) })
	err := talk()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("PMI %s: %w", name, err)
	}
	return nil
}

func (c *Client) exchange(request, want string) (reply, error) {
	if _, err := io.WriteString(c.conn, "cmd="+request+"\n"); err != nil {
		return nil, fmt.Errorf("the launcher has hung up: %w", err)
	}
	return c.read(want)
}

func (c *Client) read(want string) (reply, error) {
	line, err := c.replies.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, fmt.Errorf("the launcher's reply is longer than %d bytes", mostReplyBytes)
	} else if err != nil {
		return nil, fmt.Errorf("the launcher has hung up: %w", err)
	}
	r, err := parseReply(string(line))
	if err != nil {
		return nil, err
	}
	return r, r.check(want)
}

// A reply is the fields of one line from the launcher.
type reply map[string]string

// parseReply reads "cmd=name key=value ...". A word with no "=" goes on the value before it, as
// launchers put spaces in their messages.
func parseReply(line string) (reply, error) {
	r := reply{}
	var last string
	for word := range strings.FieldsSeq(line) {
		key, value, isField := strings.Cut(word, "=")
		_, repeated := r[key]
		switch {
		case isField && key != "" && !repeated:
			r[key], last = value, key
		case !isField && last != "":
			r[last] += " " + word
		default:
			return nil, fmt.Errorf("%.80q is not a PMI reply", line)
		}
	}
	if r["cmd"] == "" {
		return nil, fmt.Errorf("%.80q is not a PMI reply", line)
	}
	return r, nil
}

// check fails unless r is the wanted reply and reports success, which needs no rc.
func (r reply) check(want string) error {
	if r["cmd"] != want {
		return fmt.Errorf("the launcher answered %.40q, not %s", r["cmd"], want)
	}
	if rc, given := r["rc"]; given && rc != "0" {
		return fmt.Errorf("the launcher refused, with code %.10q and message %.200q", rc, r["msg"])
	}
	return nil
}

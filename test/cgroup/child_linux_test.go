//go:build system

package cgroup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

const childArgument = "allocate"

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != childArgument {
		testkit.UnsetVariables()
		m.Run()
	} else if err := obey(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// An order has a child release all its buffers, if Release is set, and then allocate up to Count of Bytes each.
type order struct {
	Release      bool
	Count, Bytes int
}

// An outcome says how many bytes a child holds after an order, and why it could have no more.
type outcome struct {
	HeldBytes int
	NoRoom    string
}

// obey is a child's program. It writes every byte that it gets, and checks them all at their release.
func obey() error {
	var node *sennit.Node
	var held []*sennit.Buffer
	for orders := json.NewDecoder(os.Stdin); ; {
		var o order
		err := orders.Decode(&o)
		if err == io.EOF && node != nil {
			return node.Close(context.Background())
		} else if err == nil && node == nil { // by its first order, the child is in its group
			node, err = sennit.New(sennit.Config{Secret: testkit.Secret})
		}
		if err == nil && o.Release {
			held, err = nil, release(held)
		}
		for ; err == nil && o.Count > 0; o.Count-- {
			var b *sennit.Buffer
			if b, err = node.Alloc(o.Bytes); err == nil {
				mem := b.Bytes()
				for i := range mem {
					mem[i] = byte(i) | 1
				}
				held = append(held, b)
			}
		}
		if err != nil && !errors.Is(err, sennit.ErrNoRoom) {
			return err
		}
		result := outcome{HeldBytes: node.Stats().Memory.BufferBytes}
		if err != nil {
			result.NoRoom = err.Error()
		}
		if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
			return err
		}
	}
}

func release(held []*sennit.Buffer) error {
	for _, b := range held {
		for i, got := range b.Bytes() {
			if got != byte(i)|1 {
				return fmt.Errorf("byte %d of a buffer has become %d", i, got)
			}
		}
		b.Release()
	}
	return nil
}

type child struct {
	t        *testing.T
	orders   *json.Encoder
	outcomes *json.Decoder
}

// start starts a child in the group, with a pool that is far larger than that. It must exit with 0.
func (g *group) start() *child {
	t := g.t
	cmd := exec.Command("/proc/self/exe", childArgument)
	cmd.Env, cmd.Stderr = append(os.Environ(), "SENNIT_POOL=64GiB"), os.Stderr
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		if err := errors.Join(in.Close(), cmd.Wait()); err != nil {
			t.Errorf("a child ended with %v", err)
		}
	})
	g.write("cgroup.procs", cmd.Process.Pid)
	return &child{t, json.NewEncoder(in), json.NewDecoder(out)}
}

func (c *child) begin(o order) { must(c.t, c.orders.Encode(o)) }

func (c *child) wait() (o outcome) {
	c.t.Helper()
	must(c.t, c.outcomes.Decode(&o))
	return o
}

func (c *child) do(o order) outcome {
	c.t.Helper()
	c.begin(o)
	return c.wait()
}

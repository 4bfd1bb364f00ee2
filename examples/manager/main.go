// Manager hands out tasks from rank 0, and gives a task to another worker if its worker dies.
//
//	sennit run -n 4 --keep-going ./manager -kill 2 one two three four five
//
// Each argument is a task, whose result is the same in capitals.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

const (
	tagTask, tagResult = 1, 2
	mostBytes          = 1 << 20 // of a task or a result
)

var victims = flag.String("kill", "", "`ranks`, with commas between, that kill -9 themselves when they get a task")

func main() {
	flag.Parse()
	if err := run(context.Background(), flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, tasks []string) error {
	g, err := job.Join(ctx, sennit.Config{})
	switch {
	case err != nil:
		return err
	case g.Size() == 1:
		err = errors.New("a manager needs workers: start this with sennit run -n 4")
	case g.Rank() > 0:
		err = work(ctx, g)
	default:
		var results map[string]string
		if results, err = manage(ctx, g, slices.Clone(tasks)); err == nil {
			for _, task := range tasks {
				fmt.Println(results[task])
			}
		}
	}
	return errors.Join(err, g.Leave(ctx))
}

func manage(ctx context.Context, g *job.Group, todo []string) (map[string]string, error) {
	results, doing, buf := map[string]string{}, map[int]string{}, make([]byte, mostBytes)
	var idle []int
	for rank := 1; rank < g.Size(); rank++ {
		idle = append(idle, rank)
	}
	for len(todo)+len(doing) > 0 {
		for ; len(todo) > 0 && len(idle) > 0; todo, idle = todo[1:], idle[1:] {
			doing[idle[0]] = todo[0]
			if err := g.Send(ctx, idle[0], tagTask, []byte(todo[0])); err != nil && !isGone(err) {
				return nil, err // if the worker has gone, the receive below says so too
			}
		}
		info, err := g.Recv(ctx, job.AnyOrGone, tagResult, buf)
		task, busy := doing[info.Rank]
		delete(doing, info.Rank)
		switch {
		case err == nil:
			results[task], idle = string(buf[:info.Len]), append(idle, info.Rank)
		case errors.Is(err, job.ErrAlone) || !isGone(err):
			return nil, err
		case busy:
			todo = append(todo, task)
		default:
			idle = slices.DeleteFunc(idle, func(rank int) bool { return rank == info.Rank })
		}
	}
	return results, nil
}

func isGone(err error) bool {
	return errors.Is(err, sennit.ErrPeerLost) || errors.Is(err, sennit.ErrPeerClosed)
}

// work does tasks until the manager leaves.
func work(ctx context.Context, g *job.Group) error {
	for buf := make([]byte, mostBytes); ; {
		info, err := g.Recv(ctx, 0, tagTask, buf)
		if errors.Is(err, sennit.ErrPeerClosed) {
			return nil
		} else if err != nil {
			return err
		}
		if slices.Contains(strings.Split(*victims, ","), strconv.Itoa(g.Rank())) {
			return syscall.Kill(os.Getpid(), syscall.SIGKILL) // it returns only if it fails
		}
		if err := g.Send(ctx, 0, tagResult, bytes.ToUpper(buf[:info.Len])); err != nil {
			return err
		}
	}
}

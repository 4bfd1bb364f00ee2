// Command rank is one rank of Sennit's contender in bench/compare, on the public API.
// ../peers/rank.c is the same program on MPI, and describes the pipes and the orders.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// now gives the seconds on a clock that all the ranks share.
func now() float64 {
	var t unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_MONOTONIC, &t))
	return float64(t.Nano()) / 1e9
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: rank DIR")
	}
	g := must(job.Join(ctx, sennit.Config{}))
	orders := bufio.NewScanner(must(os.Open(filepath.Join(os.Args[1], strconv.Itoa(g.Rank())))))
	answers := must(os.OpenFile(filepath.Join(os.Args[1], "answer"), os.O_WRONLY, 0))
	m := newMemory(g.Size())
	exposed := &oneSided{g: g, m: m}
	for orders.Scan() {
		var name string
		var size, buffer, window, warmup, steps int
		must(fmt.Sscan(orders.Text(), &name, &size, &buffer, &window, &warmup, &steps))
		var w work
		repeat := work.repeat
		if name == "put" || name == "get" || name == "fetchadd" {
			w, repeat = exposed.prepare(name, size), exposed.repeat
		} else {
			w = m.prepare(g, name, size, buffer, window)
		}
		repeat(w, warmup)
		check(g.Barrier(ctx))
		began := now()
		repeat(w, steps)
		check(g.Barrier(ctx))
		seconds := now() - began
		if !w.right() {
			log.Fatalf("rank %d: wrong result from %s", g.Rank(), name)
		}
		check(g.Barrier(ctx)) // no rank is still checking when the next turn starts
		if g.Rank() == 0 {
			must(fmt.Fprintln(answers, seconds))
		}
	}
	exposed.close()
	check(g.Leave(ctx))
}

// Steal counts primes in tasks of unequal length, with no rank that hands out the work. Each rank takes its next
// task from a counter in rank 0's memory, and puts the result there too. Rank 0 makes no call for either, and
// works like the others.
//
//	sennit run -n 4 ./steal -tasks 2000
package main

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"log"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

// Rank 0's region has the counter, and then the result of each task.
const (
	counterAt = 0
	resultsAt = 8
	wordBytes = 8

	taskNumbers = 1000 // that one task tests
)

func main() {
	tasks := flag.Uint("tasks", 1000, "how many tasks there are, of 1000 numbers each")
	flag.Parse()
	if err := run(context.Background(), int(*tasks)); err != nil {
		log.Fatal(err) // the other ranks see this one go, and fail too
	}
}

func run(ctx context.Context, tasks int) error {
	g, err := job.Join(ctx, sennit.Config{})
	if err != nil {
		return err
	}
	var board []byte // the other ranks expose nothing
	if g.Rank() == 0 {
		buffer, err := g.Node().Alloc(resultsAt + tasks*wordBytes) // which this host's ranks reach by loads and stores
		if err != nil {
			return err
		}
		defer buffer.Release()
		board = buffer.Bytes()
	}
	window, err := g.Expose(ctx, board, sennit.ReadWrite)
	if err != nil {
		return err
	}
	done, err := work(ctx, window.Remote(0), tasks)
	if err != nil {
		return err
	}
	if err := window.Close(ctx); err != nil { // after which the board has every rank's results
		return err
	}
	shares := make([]int, g.Size())
	if err := job.Gather(ctx, g, 0, []int{done}, shares); err != nil {
		return err
	}
	if g.Rank() == 0 {
		primes, err := verify(board[resultsAt:], shares)
		if err != nil {
			return err
		}
		fmt.Printf("verified %d primes below %d; the ranks took %v tasks\n", primes, tasks*taskNumbers, shares)
	}
	return g.Leave(ctx)
}

// work does tasks until none is left, and counts them.
func work(ctx context.Context, board *sennit.Remote, tasks int) (done int, _ error) {
	for ; ; done++ {
		task, err := board.Add(ctx, counterAt, 1)
		if err != nil || task >= int64(tasks) {
			return done, err
		}
		result := binary.LittleEndian.AppendUint64(nil, countPrimes(int(task)))
		if err := board.Put(ctx, resultsAt+int(task)*wordBytes, result); err != nil {
			return done, err
		}
	}
}

// countPrimes uses trial division, so later tasks take longer.
func countPrimes(task int) (count uint64) {
	for n := max(2, task*taskNumbers); n < (task+1)*taskNumbers; n++ {
		divisor := 2
		for divisor*divisor <= n && n%divisor != 0 {
			divisor++
		}
		if divisor*divisor > n {
			count++
		}
	}
	return count
}

// verify checks the results against a sieve, and that no task was done twice. It gives their sum.
func verify(results []byte, shares []int) (primes uint64, _ error) {
	tasks, taken := len(results)/wordBytes, 0
	for _, share := range shares {
		taken += share
	}
	if taken != tasks {
		return 0, fmt.Errorf("the ranks took %d tasks, of %d", taken, tasks)
	}
	composite, want := make([]bool, tasks*taskNumbers), make([]uint64, tasks)
	for n := 2; n < len(composite); n++ {
		if !composite[n] {
			want[n/taskNumbers]++
			for multiple := 2 * n; multiple < len(composite); multiple += n {
				composite[multiple] = true
			}
		}
	}
	for task, count := range want {
		if got := binary.LittleEndian.Uint64(results[task*wordBytes:]); got != count {
			return 0, fmt.Errorf("task %d found %d primes, not %d", task, got, count)
		}
		primes += count
	}
	return primes, nil
}

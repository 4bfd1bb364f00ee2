package main

import (
	"errors"
	"flag"
	"fmt"
	"net/rpc"
	"os"
	"time"

	"github.com/sennit-go/sennit/internal/testing/faultlab"
)

const leastTime = 5 * time.Second

func main() {
	serveIfChild()
	length := flag.Duration("time", 15*time.Minute, "how long the faults last, over all rounds")
	seed := flag.Uint64("seed", 1, "chooses the work and the faults")
	flag.Parse()
	err := faultlab.Possible()
	if *length < leastTime || flag.NArg() > 0 {
		err = errors.New("--time accepts " + leastTime.String() + " or more, and there are no arguments")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(2)
	}
	failures := faultlab.Failures(func(r faultlab.Reporter) { run(r, os.Stdout, *length, *seed) })
	for _, failure := range failures {
		fmt.Fprintln(os.Stderr, "soak:", failure)
	}
	if len(failures) > 0 {
		os.Exit(1)
	}
	fmt.Println("passed")
}

// serveIfChild does not return in a rank or a visitor.
func serveIfChild() {
	if err := errors.Join(rpc.RegisterName("Rank", &rank{workers: newWorkers()}), rpc.RegisterName("Visitor", &visitor{newWorkers()})); err != nil {
		panic(err)
	}
	faultlab.ServeIfAgent()
}

// Hello has each rank add its number to a sum. Run it with: sennit run -n 4 ./hello
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

func main() {
	ctx := context.Background()
	g, err := job.Join(ctx, sennit.Config{})
	if err != nil {
		log.Fatal(err)
	}
	sum := []int{g.Rank()}
	if err := job.AllReduce(ctx, g, job.Sum, sum); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("hello from rank %d of %d; the ranks add up to %d\n", g.Rank(), g.Size(), sum[0])
	if err := g.Leave(ctx); err != nil {
		log.Fatal(err)
	}
}

package job_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

// Each layer's gradients are averaged over the ranks while the next layer's are computed.
func ExampleStartAllReduce() {
	ctx := context.Background()
	g, err := job.Join(ctx, sennit.Config{Listen: "127.0.0.1:0"}) // with no launcher, a job of one rank
	if err != nil {
		log.Fatal(err)
	}

	gradients := make([][]float32, 3)
	var started []*job.Collective
	for layer := range gradients {
		gradients[layer] = []float32{float32(layer), float32(g.Rank())}
		started = append(started, job.StartAllReduce(g, job.Avg, gradients[layer]))
	}
	for _, each := range started {
		if err := each.Wait(ctx); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(gradients)

	if err := g.Leave(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: [[0 0] [1 0] [2 0]]
}

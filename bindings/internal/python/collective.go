//go:build cgo

package python

import (
	"context"
	"fmt"

	"github.com/sennit-go/sennit/internal/base/sys/fpmode"
	"github.com/sennit-go/sennit/job"
)

var reductions = map[string]job.Op{
	"sum": job.Sum, "prod": job.Prod, "min": job.Min, "max": job.Max, "avg": job.Avg,
	"and": job.And, "or": job.Or, "xor": job.Xor,
}

var elementTypes = map[string]func(context.Context, *job.Group, collective) error{
	"uint8": run[uint8], "uint16": run[uint16], "uint32": run[uint32], "uint64": run[uint64],
	"int8": run[int8], "int16": run[int16], "int32": run[int32], "int64": run[int64],
	"float16": run[job.Float16], "bfloat16": run[job.BFloat16], "float32": run[float32], "float64": run[float64],
}

type collective struct {
	name       []byte
	op         job.Op
	root       int
	send, recv []byte // the same array, if the collective has only one
}

// collect takes the root. Its buffers are the names of the collective, the reduction and the element
// type, and then one array or two.
func (g *group) collect(c *command) reply {
	op, isOp := reductions[string(c.buffers[1])]
	runTyped := elementTypes[string(c.buffers[2])]
	if !isOp || runTyped == nil {
		return failed(fmt.Errorf("this libsennit.so has no reduction %q, or no type %q", c.buffers[1], c.buffers[2]))
	}
	mode := fpmode.Current()
	return c.spawn(func(ctx context.Context) (r reply) {
		k := collective{c.buffers[0], op, int(c.args[0]), c.buffers[3], c.buffers[len(c.buffers)-1]}
		mode.Run(func() { r.err = runTyped(ctx, g.Group, k) })
		return r
	})
}

func run[T job.Number](ctx context.Context, g *job.Group, k collective) error {
	send, recv := elements[T](k.send), elements[T](k.recv)
	switch string(k.name) {
	case "broadcast":
		return job.Broadcast(ctx, g, k.root, send)
	case "reduce":
		return job.Reduce(ctx, g, k.op, k.root, send)
	case "allreduce":
		return job.AllReduce(ctx, g, k.op, send)
	case "scan":
		return job.Scan(ctx, g, k.op, send)
	case "gather":
		return job.Gather(ctx, g, k.root, send, recv)
	case "scatter":
		return job.Scatter(ctx, g, k.root, send, recv)
	case "allgather":
		return job.AllGather(ctx, g, send, recv)
	case "alltoall":
		return job.AllToAll(ctx, g, send, recv)
	case "reduce_scatter":
		return job.ReduceScatter(ctx, g, k.op, send, recv, nil)
	}
	return fmt.Errorf("this libsennit.so has no collective %q", k.name)
}

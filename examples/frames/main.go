// Frames passes video frames down a pipeline of processes. The first rank draws each frame, those in the middle
// brighten it in place, and the last checks it. On one host the memory itself changes hands. Between hosts the
// same calls copy it.
//
//	sennit run -n 3 ./frames -frames 600
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

const tagFrame sennit.Tag = 1

func main() {
	frames := flag.Uint("frames", 100, "how many frames to pass")
	pixels := flag.Uint("pixels", 1920*1080, "the size of a frame, at one byte a pixel")
	flag.Parse()
	if err := run(context.Background(), int(*frames), int(*pixels)); err != nil {
		log.Fatal(err) // the other ranks see this one go, and fail too
	}
}

func run(ctx context.Context, frames, pixels int) error {
	g, err := job.Join(ctx, sennit.Config{})
	if err != nil {
		return err
	}
	if g.Size() < 2 {
		return errors.Join(errors.New("a pipeline needs two ranks or more: try sennit run -n 3"), g.Leave(ctx))
	}
	began, last := time.Now(), g.Size()-1
	for number := range frames {
		switch g.Rank() {
		case 0:
			err = source(ctx, g, number, pixels)
		case last:
			err = sink(ctx, g, number, pixels)
		default:
			err = filter(ctx, g)
		}
		if err != nil {
			return fmt.Errorf("frame %d: %w", number, err)
		}
	}
	seconds := time.Since(began).Seconds()

	uncopied := []int{int(g.Node().Stats().Memory.HandedOver)}
	if err := job.Reduce(ctx, g, job.Sum, last, uncopied); err != nil {
		return err
	}
	if steps := frames * last; g.Rank() == last {
		fmt.Printf("verified %d frames after %d ranks: %.0f frames/s, and %d of %d hand-overs copied the frame\n",
			frames, g.Size(), float64(frames)/seconds, steps-uncopied[0], steps)
	}
	return g.Leave(ctx)
}

func source(ctx context.Context, g *job.Group, number, pixels int) error {
	frame, err := g.Node().Alloc(pixels)
	if err != nil {
		return err
	}
	draw(frame.Bytes(), number)
	return pass(ctx, g, frame)
}

func filter(ctx context.Context, g *job.Group) error {
	frame, _, err := g.Take(ctx, g.Rank()-1, tagFrame)
	if err != nil {
		return err
	}
	brighten(frame.Bytes())
	return pass(ctx, g, frame)
}

func sink(ctx context.Context, g *job.Group, number, pixels int) error {
	frame, _, err := g.Take(ctx, g.Rank()-1, tagFrame)
	if err != nil {
		return err
	}
	defer frame.Release() // its maker can now use the memory for a later frame
	return verify(frame.Bytes(), number, pixels, g.Size()-2)
}

// pass gives a frame to the next rank. It stays this rank's only if that fails.
func pass(ctx context.Context, g *job.Group, frame *sennit.Buffer) error {
	err := g.Give(ctx, g.Rank()+1, tagFrame, frame)
	if err != nil {
		frame.Release()
	}
	return err
}

// shade is a pattern that moves from frame to frame.
func shade(number, pixel int) byte { return byte(pixel>>8 ^ pixel + 31*number) }

func draw(image []byte, number int) {
	for i := range image {
		image[i] = shade(number, i)
	}
}

func brighten(image []byte) {
	for i := range image {
		image[i]++
	}
}

// verify checks that image is the frame with this number, after so many filters.
func verify(image []byte, number, pixels, filters int) error {
	if len(image) != pixels {
		return fmt.Errorf("it has %d pixels, not %d", len(image), pixels)
	}
	for i, got := range image {
		if want := shade(number, i) + byte(filters); got != want {
			return fmt.Errorf("pixel %d is %d, not %d", i, got, want)
		}
	}
	return nil
}

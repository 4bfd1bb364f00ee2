package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestEvents(t *testing.T) {
	inSim(t, 12, func(c *cluster) {
		late, door := c.latecomer(), WithDoor(c.groups[0].Door())
		c.processes[9].Kill()
		c.net.After(time.Second, func() { late.run(func(context.Context, *Group) error { return nil }, door) })
		c.all(func(ctx context.Context, g *Group) error {
			var events []string
			watched := make(chan struct{})
			go func() {
				defer close(watched)
				for e := range g.Watch(ctx) {
					if gone, _ := errors.AsType[*RankError](e.Err); (gone != nil && gone.Rank == e.Rank) == (e.Kind <= Left) {
						events = append(events, fmt.Sprint(e.Kind, " ", e.Rank, " ", e.Newcomers))
					}
				}
			}()
			time.Sleep(2 * time.Second)
			grown, err := g.Grow(ctx, 13)
			if err != nil {
				return err
			}
			time.Sleep(time.Second)
			_, err = grown.Shrink(ctx)
			<-watched
			if want := []string{"lost 9 0", "waiting -1 1", "joined 12 0", "waiting -1 0"}; len(events) != 5 || !slices.Equal(events[:4], want) || events[4][4:] != " 12 0" {
				return fmt.Errorf("the events are %q, and then %w", events, err)
			}
			return err
		})
		<-late.done
	})
}

package job

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

func TestTheRestKeepWaitingAtTheDoor(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		again := growing(5, hasMembers(upTo(5)...))
		program := func(ctx context.Context, g *Group) error {
			if g.Size() == 5 {
				return hasMembers(upTo(5)...)(ctx, g)
			}
			time.Sleep(time.Second)
			return errors.Join(compare(nil, []int{g.Newcomers()}, []int{1}), again(ctx, g))
		}
		door := WithDoor(c.groups[0].Door())
		late := []*latecomer{c.latecomer().run(program, door), c.latecomer().run(program, door)}
		time.Sleep(time.Second)
		c.all(growing(4, program))
		c.wantAll(late...)
	})
}

func TestANewcomerThatIsNotAdmittedIsToldWhy(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		door, stranger := WithDoor(c.groups[1].Door()), c.latecomer()
		stranger.config.Secret = "b4e91d07c6a3f528e17d90c4a6b2835f"
		notInAJob := must(c.latecomer().Node(sennit.Config{Listen: ":7000", Encrypt: "never"})).Addr()
		for phrase, l := range map[string]*latecomer{
			"secret":                      stranger.run(nil, door),
			"another job":                 c.latecomer().run(nil, door, WithID("other")),
			"nobody admitted":             c.latecomer().run(nil, door, WithTimeout(time.Minute)),
			"is not in a job":             c.latecomer().run(nil, WithDoor(notInAJob), WithTimeout(time.Minute)),
			"has not answered for 10s":    c.latecomer().run(nil, WithDoor("r0:1")),
			"is not the address of a job": c.latecomer().run(nil, WithDoor("r0")),
		} {
			if err := says(l.wait(), phrase); err != nil {
				c.Error(err)
			}
		}
		time.Sleep(time.Second)
		c.all(func(ctx context.Context, g *Group) error {
			return compare(g.Leave(ctx), []int{g.Newcomers()}, []int{0})
		})
	})
}

func TestOnlyNewcomersThatAnswerAreCountedAndAdmitted(t *testing.T) {
	inSim(t, 2, func(c *cluster) {
		check, door := hasMembers(0, 1, 2), WithDoor(c.groups[0].Door())
		cut, stopped := c.latecomer().run(nil, door), c.latecomer().run(check, door)
		time.Sleep(time.Second)
		cut.Host().PowerOff()
		c.net.After(lostAfter/2, stopped.Pause())
		time.Sleep(lostAfter / 3)
		c.all(func(ctx context.Context, g *Group) error {
			return errors.Join(compare(nil, []int{g.Newcomers()}, []int{0}), growing(3, check)(ctx, g))
		})
		c.wantAll(stopped)
		<-cut.done
	})
}

func TestANewcomerThatComesDuringAnAdmissionIsAnnounced(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		counts := func(ctx context.Context, g *Group) error {
			time.Sleep(time.Second)
			return compare(nil, []int{g.Newcomers()}, []int{1})
		}
		first, second, door := c.latecomer(), c.latecomer(), WithDoor(c.groups[0].Door())
		c.net.After(10*time.Millisecond, func() { first.run(counts, door) })
		c.net.After(30*time.Millisecond, func() { second.run(nil, door, WithTimeout(2*time.Second)) })
		c.all(growing(4, counts))
		c.wantAll(first)
		<-second.done
	})
}

func TestANewcomerMovesOnWhenItsOnlyContactLeaves(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		late := c.latecomer().run(hasMembers(1, 2, 3), WithDoor(c.groups[0].Node().Addr()))
		time.Sleep(time.Second)
		c.all(func(ctx context.Context, g *Group) error {
			if g.Rank() == 0 {
				return g.Leave(ctx)
			}
			return shrinking(growing(3, hasMembers(1, 2, 3)))(ctx, g)
		})
		c.wantAll(late)
	})
}

func TestMembersThatLeaveAtOnceStillWelcomeTheNewcomers(t *testing.T) {
	inSim(t, 3, func(c *cluster) {
		var late []*latecomer
		for range 4 {
			late = append(late, c.latecomer().run(func(context.Context, *Group) error { return nil }, WithDoor(c.groups[0].Door())))
		}
		time.Sleep(time.Second)
		for _, l := range late { // for longer than a rank that leaves waits for a witness
			for _, member := range c.processes {
				c.net.After(lostAfter/2, c.net.Partition(l.Host(), member.Host()))
			}
		}
		c.all(growing(7, func(ctx context.Context, g *Group) error { return g.Leave(ctx) }))
		c.wantAll(late...)
	})
}

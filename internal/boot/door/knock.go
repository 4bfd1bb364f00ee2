package door

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/internal/wire/address"
)

const (
	leastPause, mostPause = 2 * time.Millisecond, 500 * time.Millisecond
	// mostKnocks bounds one pass, however many contacts the answers name.
	mostKnocks = 8 * MostContacts
	// guideTime bounds the wait for a guide to hear of the admission, which only later newcomers need.
	guideTime = 2 * time.Second
)

// Parse splits what [Address] made, or what a user has typed for it.
func Parse(text string) ([]address.Address, error) {
	var all []address.Address
	for each := range strings.SplitSeq(strings.Trim(strings.TrimSpace(text), `'"`), separator) {
		parsed, err := address.Parse(each)
		if err == nil && len(parsed.Candidates) == 0 {
			err = errors.New("it has no host:port")
		}
		if err != nil {
			return nil, fmt.Errorf("%.80q is not the address of a job: %w", text, err)
		}
		all = append(all, parsed)
	}
	return all, nil
}

// A newcomer is the state of one call of [Enter].
type newcomer struct {
	node     *sennit.Node
	knock    Knock
	given    []string
	contacts []string // from the member where it last waited

	heard    time.Time // when the job last answered
	waited   bool      // a member has had it wait
	failure  error     // of the first knock of the latest pass
	farewell bool      // a node of the job has said goodbye
}

// Enter knocks at a job until it is welcomed. jobID may be empty. The node must listen.
func Enter(ctx context.Context, n *sennit.Node, at []address.Address, jobID string, self directory.Entry) (*Answer, error) {
	c := &newcomer{node: n, knock: Knock{Version: directory.Version, Entry: self}, heard: time.Now()}
	if jobID != "" {
		c.knock.Job = directory.Digest(jobID)
	}
	for _, each := range at {
		c.given = append(c.given, each.String())
	}
	// Once it is admitted, others may be sent to it. Two that waited for each other's answers would never be welcomed.
	waiting, welcomed := context.WithCancel(ctx)
	var answering sync.WaitGroup
	defer answering.Wait()
	defer welcomed()
	answering.Go(func() { NewGuide(directory.Job{}).serve(waiting, n) })
	for pause := leastPause; ; pause = min(pause+pause/2, mostPause) {
		began := time.Now()
		welcome, err := c.pass(ctx)
		if welcome != nil {
			c.partFromStrangers(ctx, welcome.Table)
		}
		if welcome != nil || err != nil {
			return welcome, err
		} else if time.Since(began) > mostPause { // it has waited at a member that has now gone
			pause = leastPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// pass knocks once at each node that it knows of. It gives neither result if another pass may do better.
func (c *newcomer) pass(ctx context.Context) (*Answer, error) {
	queue, tried, allRefused := slices.Concat(c.given, c.contacts), map[string]bool{}, true
	for _, p := range c.node.Peers() { // once it is admitted, members that it has never heard of may dial it
		queue = append(queue, address.Address{ID: p.ID()}.String())
	}
	for first := true; len(queue) > 0 && len(tried) < mostKnocks && ctx.Err() == nil; {
		addr := queue[0]
		if queue = queue[1:]; tried[addr] {
			continue
		}
		tried[addr] = true
		a, err := c.visit(ctx, addr)
		failed, _ := errors.AsType[*sennit.DialError](err)
		switch {
		case ctx.Err() != nil && err != nil:
		case errors.Is(err, sennit.ErrRejected):
			return nil, fmt.Errorf("the job would not have this process: %w", err)
		case err != nil:
			if first {
				c.failure, first = err, false
			}
			queue = append(queue, c.contacts...) // it may have had new ones from this node
			closed := errors.Is(err, sennit.ErrPeerClosed)
			c.farewell, allRefused = c.farewell || closed, allRefused && (closed || failed != nil && failed.Refused)
		case a.Status == Welcome:
			return a, nil
		case a.Status == Refused:
			return nil, fmt.Errorf("the job would not have this process: %s", safe.Clip(a.Reason, 1000))
		default:
			c.knock.Admitted = c.knock.Admitted || a.Status == Admitted
			queue, allRefused = slices.Concat(a.Contacts, queue), false
		}
	}
	switch {
	case ctx.Err() != nil && c.waited:
		return nil, fmt.Errorf("%w; nobody admitted this process: the job's ranks must call Grow with room for it", wireup.Cause(ctx))
	case ctx.Err() != nil && c.failure != nil:
		return nil, fmt.Errorf("%w; the job never answered: %w", wireup.Cause(ctx), c.failure)
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%w; nobody admitted this process: the node at that address is not in a job that has started", wireup.Cause(ctx))
	case allRefused && c.farewell:
		return nil, fmt.Errorf("the job has ended, and nobody admitted this process: %w", sennit.ErrPeerClosed)
	case time.Since(c.heard) > c.node.LostAfter():
		return nil, fmt.Errorf("the job has not answered for %v (SENNIT_LOST_AFTER), and may have ended: %w", c.node.LostAfter(), c.failure)
	}
	return nil, nil
}

// visit knocks at one node, and gives its first answer that is not to wait.
func (c *newcomer) visit(ctx context.Context, addr string) (*Answer, error) {
	p, err := c.node.TryDial(ctx, addr)
	if err != nil {
		return nil, err
	}
	a, err := c.ask(ctx, p)
	for err == nil && a.Status == Wait {
		c.waited, c.contacts = true, a.Contacts
		a, err = c.receive(ctx, p)
		c.heard = time.Now()
	}
	return a, err
}

func (c *newcomer) ask(ctx context.Context, p *sennit.Peer) (*Answer, error) {
	if err := c.node.Space(KnockSpace).SendSync(ctx, p, TagKnock, encode(c.knock)); err != nil {
		return nil, err
	}
	return c.receive(ctx, p)
}

func (c *newcomer) receive(ctx context.Context, p *sennit.Peer) (*Answer, error) {
	data, _, err := c.node.Space(answerSpace).RecvNew(ctx, sennit.Match{Peer: p}, mostAnswerBytes)
	if err != nil {
		return nil, err
	}
	c.heard = time.Now()
	a := new(Answer)
	line, table, _ := bytes.Cut(data, []byte{'\n'})
	if err = json.Unmarshal(line, a); err == nil && a.Status == Welcome {
		a.Table, err = directory.Parse(table)
	}
	if err != nil {
		return &Answer{Status: Refused, Reason: "its answer is malformed: " + err.Error()}, nil
	}
	a.Contacts = a.Contacts[:min(len(a.Contacts), MostContacts)]
	return a, nil
}

// partFromStrangers tells the guide of the admission, and leaves the node with no peer that Leave would wait for.
func (c *newcomer) partFromStrangers(ctx context.Context, table *directory.Table) {
	ctx, cancel := context.WithTimeout(ctx, guideTime)
	defer cancel()
	c.knock.Welcomed = true
	for _, p := range c.node.Peers() {
		isGiven := slices.ContainsFunc(c.given, func(addr string) bool { return strings.HasPrefix(addr, address.Address{ID: p.ID()}.String()) })
		if isGiven && table.Find(p.ID()) < 0 {
			_, _ = c.ask(ctx, p)
			p.Abort()
		}
	}
}

package bootstrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/pmi"
	"github.com/sennit-go/sennit/internal/boot/wireup"
)

const (
	rootKey = "sennit-root"

	// findMissingAfter is how long the launcher's barrier may take before the ranks look for each other.
	findMissingAfter = 2 * time.Second

	finalizeTime = 5 * time.Second
)

var errAllCame = errors.New("every rank came, but the launcher's barrier did not end: start the job without PMI, as by srun --mpi=none")

// A pmiConn lasts until the rank leaves the job, so that the launcher can tell that from an early
// exit. It stays zero under other launchers.
type pmiConn struct {
	*pmi.Client
	channel   *pmi.Channel
	appNumber string
}

// dial connects to PMI_PORT, and completes the plan with what the launcher says there.
func (s *pmiConn) dial(ctx context.Context, e environment, p *plan) (err error) {
	endpoint := e.text("PMI_PORT")
	defer func() {
		if err != nil {
			s.abandon()
			err = fmt.Errorf("asking the launcher at PMI_PORT=%.80q for this rank (unset that and PMI_ID if this is no rank): %w", endpoint, err)
		}
	}()
	if s.channel, err = pmi.Dial(ctx, endpoint); err != nil {
		return err
	}
	s.Client = pmi.NewClient(s.channel)
	rank, size, err := s.Introduce(ctx, p.rank)
	if err != nil {
		return err
	}
	said := environmentOf(map[string]string{"its rank": rank, "its size": size})
	if p.rank, p.size, err = said.rankAndSize("its rank", "its size"); err != nil {
		return err
	}
	p.guessHosts(e)
	p.reconcileLocality()
	return nil
}

func (s *pmiConn) start(ctx context.Context, p plan) (err error) {
	if s.channel == nil {
		if s.channel, err = pmi.Adopt(p.pmiFD); err != nil {
			return fmt.Errorf("PMI_FD is %d, but %w: have what starts this program leave it open, or unset PMI_FD and PMI_RANK if this is no rank", p.pmiFD, err)
		}
		s.Client = pmi.NewClient(s.channel)
	}
	if err := s.Start(ctx); err != nil {
		return fmt.Errorf("greeting the launcher by PMI, which serves only one program a rank: %w", err)
	}
	if n, known := s.AppNumber(ctx); known {
		s.appNumber = strconv.Itoa(n)
	}
	return nil
}

func (s *pmiConn) abandon() {
	if s.channel != nil {
		_ = s.channel.Close() // every request has been answered, or has failed
	}
}

func (s *pmiConn) finish() {
	if s.channel == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), finalizeTime)
	defer cancel()
	if s.Finalize(ctx) == nil {
		s.channel.Release()
	} else {
		s.abandon() // a launcher that is only slow will find the request there
	}
}

// wireUpByPMI has the launcher pass on the address of rank 0's root. The address holds no secret.
func (j joiner) wireUpByPMI(ctx context.Context, p plan, launcher *pmiConn) (*directory.Table, error) {
	err := launcher.start(ctx, p)
	if err != nil {
		return nil, err
	}
	j.JobID = pmiLauncher + launcher.Name

	var server *sennit.Node
	if j.Rank == 0 {
		host, _, _ := net.SplitHostPort(j.cfg.Listen) // the rank's node has accepted it
		if server, err = j.newNode(net.JoinHostPort(host, "0")); err != nil {
			return nil, err
		}
		defer wireup.CloseNode(server)
		if err := launcher.Put(ctx, rootKey, server.Addr()); err != nil {
			return nil, err
		}
	}
	if err := j.barrier(ctx, launcher.Client, p.root); err != nil {
		return nil, err
	}
	addr, err := launcher.Get(ctx, rootKey)
	if err != nil {
		return nil, err
	}

	if server != nil {
		return j.serveAndRegister(ctx, server)
	}
	return j.registerAt(ctx, addr)
}

// barrier waits in the launcher's barrier, which never says whom it is waiting for. So if it is slow, and
// one of the job's hosts can be guessed, the waiting ranks run a wire-up there to learn who is missing.
func (j joiner) barrier(ctx context.Context, launcher *pmi.Client, guess root) error {
	searching, stop := context.WithCancel(ctx)
	defer stop()
	searched := make(chan error, 1)
	go func() { searched <- j.findMissing(searching, guess) }()
	err := launcher.Barrier(ctx)
	timedOut := err != nil && ctx.Err() != nil
	if !timedOut {
		stop()
	}
	searchErr := <-searched
	missing, someMissing := errors.AsType[*wireup.MissingError](searchErr)
	switch {
	case !timedOut:
		return err
	case someMissing:
		missing.Cause = wireup.Cause(ctx)
		return missing
	case errors.Is(searchErr, errAllCame):
		return fmt.Errorf("%w; %w", wireup.Cause(ctx), searchErr)
	case errors.Is(searchErr, ctx.Err()):
		return searchErr
	}
	return fmt.Errorf("%w; some ranks never came to the launcher's barrier, which does not say which", wireup.Cause(ctx))
}

func (j joiner) findMissing(ctx context.Context, guess root) (err error) {
	if guess == (root{}) {
		return nil
	}
	deadline, _ := ctx.Deadline() // Join has set one
	select {
	case <-time.After(min(findMissingAfter, time.Until(deadline)/4)):
	case <-ctx.Done():
		return nil
	}
	if j.Node, err = j.newNode(""); err != nil {
		return err
	}
	defer wireup.CloseNode(j.Node)
	defer j.openInbox("sennit.wireup/search")()
	_, err = j.wireUpAtHost(ctx, guess)
	return cmp.Or(err, errAllCame)
}

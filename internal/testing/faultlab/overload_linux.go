package faultlab

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// An Overload is work that keeps an agent's process from its messages.
type Overload struct {
	Spinners int
	DiskDir  string // if set, threads write and sync files there, which have no names
	For      time.Duration
}

// Overload returns when the work is over.
func (*agent) Overload(h Overload, _ *None) error {
	var workers sync.WaitGroup
	var over atomic.Bool
	end, gate := time.Now().Add(h.For), make(chan struct{})
	for range h.Spinners {
		workers.Go(func() {
			// Each spinner reads the clock itself, since a timer's goroutine would be scheduled behind them all.
			for <-gate; !over.Load(); {
				if time.Now().After(end) {
					over.Store(true)
				}
			}
		})
	}
	failures := make([]error, 4*runtime.NumCPU())
	if h.DiskDir != "" {
		for i := range min(len(failures), 16) {
			workers.Go(func() { failures[i] = writeAndSync(h.DiskDir, end) })
		}
	}
	close(gate)
	workers.Wait()
	return errors.Join(failures...)
}

func writeAndSync(dir string, end time.Time) error {
	file, err := os.CreateTemp(dir, "faultlab")
	if err != nil {
		return err
	}
	err = os.Remove(file.Name())
	for err == nil && time.Now().Before(end) {
		if _, err = file.WriteAt(pattern(), 0); err == nil {
			err = file.Sync()
		}
	}
	return errors.Join(err, file.Close())
}

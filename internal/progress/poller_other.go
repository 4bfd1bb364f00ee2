//go:build !linux

package progress

import "runtime"

// Outside Linux every source has goroutines that call Wake, and the engine watches no descriptor.
type poller struct{}

func newPoller() (*poller, error)      { return nil, nil }
func (*poller) run(*Engine)            {}
func (*poller) close(*Engine)          {}
func (*poller) pollReady(*Engine) bool { return false }

type socketSet []struct{}

func (*socketSet) add(int, bool)          {}
func (*socketSet) addPoller(*poller)      {}
func (socketSet) look(*poller) spinResult { return sawNothing }

func yieldThread()                 { runtime.Gosched() }
func (socketSet) loneReader() bool { return false }

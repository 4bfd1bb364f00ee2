package cprocess

/*
void sennit_hold_forks(void);
void sennit_release_forks(void);
int sennit_mark_socket(int fd);
*/
import "C"

import (
	"fmt"

	"github.com/sennit-go/sennit/internal/base/sys"
)

func init() { sys.Forks = forkGuard{} }

// forkGuard's work is in sockets_linux.c.
type forkGuard struct{}

func (forkGuard) Hold()    { C.sennit_hold_forks() }
func (forkGuard) Release() { C.sennit_release_forks() }

func (forkGuard) Mark(fd int) error {
	if result, err := C.sennit_mark_socket(C.int(fd)); result != 0 {
		return fmt.Errorf("keeping a socket from forked children: %w", err)
	}
	return nil
}

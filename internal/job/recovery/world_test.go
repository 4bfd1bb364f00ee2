package recovery

import (
	"errors"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/job/joberr"
)

func TestARevocationThatArrivesBeforeTheStartIsKept(t *testing.T) {
	unstarted(t, 2, 1, func(c *cluster) {
		c.startNext().Revoke()
		time.Sleep(time.Second)
		late := c.startNext()
		time.Sleep(time.Second)
		if err := late.Ended(); !errors.Is(err, joberr.ErrRevoked) {
			c.Errorf("the late rank's group has the error %v", err)
		}
	})
}

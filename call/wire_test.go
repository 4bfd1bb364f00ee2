package call

import (
	"fmt"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/golden"
)

func TestGoldenNumbers(t *testing.T) {
	pinned := golden.Open(t, "numbers")
	pinned.Want("kinds", fmt.Sprintf("call %d, one-way %d, cancel %d, expire %d, reply %d, settled %d",
		kindCall>>61, kindNotify>>61, kindCancel>>61, kindExpire>>61, kindReply>>61, kindSettled>>61))
	pinned.Want("statuses", fmt.Sprintf(
		"success %d, failed %d, panic %d, unknown %d, shut down %d, overloaded %d, too large %d, malformed %d, expired %d, cancelled %d",
		statusOK, statusFailed, statusPanic, statusUnknown, statusShutdown, statusOverloaded, statusTooLarge, statusMalformed, statusExpired, statusCanceled))
}

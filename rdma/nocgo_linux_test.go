//go:build !cgo

package rdma_test

import (
	"strings"
	"testing"

	"github.com/sennit-go/sennit/rdma"
)

func TestWithoutCgoItSaysSo(t *testing.T) {
	if err := rdma.Check(); err == nil || !strings.Contains(err.Error(), "CGO_ENABLED=0") {
		t.Errorf("Check gave %v", err)
	}
}

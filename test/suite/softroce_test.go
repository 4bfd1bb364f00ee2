//go:build softroce

package suite

import _ "github.com/sennit-go/sennit/rdma"

// With this tag, the tests run over the devices of .ci/with-rdma. .ci/test-rdma chooses among them.
func init() {
	transports = func() []string { return []string{"rdma"} }
	killedLinks, mostRounds = [][2]string{{"rdma", "auto"}}, 30
}

package address

import (
	"reflect"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/internal/wire"
)

func TestGoldenAddresses(t *testing.T) {
	pinned, id := golden.Open(t, "addresses"), wire.ID{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	for name, a := range map[string]Address{
		"plain":     {Candidates: []string{"example.org:7000"}},
		"dial only": {ID: id},
		"full":      {id, []string{"192.0.2.1:7000", "[2001:db8::1]:7001", "[fe80::1%eth0]:7002", "example.org:7003"}},
	} {
		pinned.Want(name, a.String())
		if parsed, err := Parse(pinned.Text(name)); err != nil || !reflect.DeepEqual(parsed, a) {
			t.Errorf("%s parses as %#v, with error %v", name, parsed, err)
		}
	}
}

// Package supervised is the channel between a rank and the supervisor that "sennit run" has on its
// host. The rank says whose departure or revocation it has seen, before it acts on that, so that the
// launcher can tell the first failure from its effects. The supervisor says which ranks have exited.
//
// The channel is a Unix socket that the rank connects to, and not an inherited descriptor, which a
// wrapper could close and every child of the rank would hold.
package supervised

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// Variable leads a rank to its supervisor.
const Variable = "SENNIT_SUPERVISOR"

// A record is a kind, and then a rank in four bytes.
const recordBytes = 5

const (
	kindAttach    = iota // from the rank, first; the supervisor repeats it if it accepts
	kindBlame            // from the rank
	kindRecovered        // from the rank
	kindExited           // from the rank as a question, which the supervisor repeats once it is true
	kindAffected         // from the rank
)

func record(kind byte, rank int) []byte {
	return binary.LittleEndian.AppendUint32([]byte{kind}, uint32(rank))
}

func parseRecord(r []byte) (kind byte, rank int) {
	return r[0], int(int32(binary.LittleEndian.Uint32(r[1:])))
}

// owner starts the variable's value. It ties that to one rank of one job, since a process of some
// other job can inherit it.
func owner(rank int, root string) string {
	sum := sha256.Sum256([]byte(root))
	return fmt.Sprintf("%d,%x,", rank, sum[:6])
}

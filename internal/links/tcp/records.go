package tcp

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/sennit-go/sennit/internal/links/tcp/gcm"
)

// A record is a header, up to mostRecordBytes under AES-128-GCM, and a tag:
//
//	0           2                  4
//	length - 1  the same, inverted  ciphertext  tag
//
// The length is there twice because the tag cannot be checked until the record is whole, and a
// length that has grown on its way might be waited for for ever.
const (
	recordHeaderBytes = 4
	recordTagBytes    = 16
	recordExtraBytes  = recordHeaderBytes + recordTagBytes
	mostRecordBytes   = 1 << 16

	// recordsPerKey keeps a key to 64 GiB, which is well inside AES-GCM's limits.
	recordsPerKey = 1 << 20
)

// ErrAltered reports that what came over an encrypted connection is not what was sent.
var ErrAltered = errors.New("an encrypted record was changed on its way")

// recordCipher protects one direction of a connection. A record's nonce is its number, so one that
// is dropped, repeated or moved fails like one that is changed.
type recordCipher struct {
	secret []byte
	aead   cipher.AEAD
	count  uint64
	nonce  [12]byte
}

// next gives the key and the nonce of the next record.
func (c *recordCipher) next() (cipher.AEAD, []byte) {
	if c.count%recordsPerKey == 0 {
		keys := sized(hkdf.Expand(sha256.New, c.secret, "record keys", 16+sha256.Size))
		c.aead, c.secret = sized(gcm.New([16]byte(keys))), keys[16:]
	}
	binary.LittleEndian.PutUint64(c.nonce[:], c.count)
	c.count++
	return c.aead, c.nonce[:]
}

// sized is for calls that fail only on a wrong size of key.
func sized[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// seal appends a record to out. plain may lie just where its ciphertext will.
func (c *recordCipher) seal(out, plain []byte) []byte {
	length := uint16(len(plain) - 1)
	out = slices.Grow(out, len(plain)+recordExtraBytes)
	out = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(out, length), ^length)
	aead, nonce := c.next()
	return aead.Seal(out, nonce, plain, nil)
}

// recordBytes gives the size of the record that starts b, or that of a header if b has less.
func recordBytes(b []byte) (int, error) {
	if len(b) < recordHeaderBytes {
		return recordHeaderBytes, nil
	}
	length := binary.LittleEndian.Uint16(b)
	if binary.LittleEndian.Uint16(b[2:]) != ^length {
		return 0, ErrAltered
	}
	return int(length) + 1 + recordExtraBytes, nil
}

// open decrypts a whole record in place. It must not go straight to a receive's buffer: a failure
// would wipe what another link had put there.
func (c *recordCipher) open(record []byte) ([]byte, error) {
	body := record[recordHeaderBytes:]
	aead, nonce := c.next()
	plain, err := aead.Open(body[:0], nonce, body, nil)
	if err != nil {
		return nil, ErrAltered
	}
	return plain, nil
}

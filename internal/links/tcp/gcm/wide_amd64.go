package gcm

import (
	"crypto/cipher"
	"crypto/fips140"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"golang.org/x/sys/cpu"
)

// A value is 16 bytes in reverse order, as its low and high halves. In that form the counter is an
// integer, and GHASH is the POLYVAL of RFC 8452, whose appendix A relates the two.
type value [2]uint64

func reversed(b []byte) value {
	return value{binary.BigEndian.Uint64(b[8:]), binary.BigEndian.Uint64(b)}
}

type (
	roundKeys [11][2][4]uint32 // each twice, for the two halves of a register
	factors   [8]value         // what each block of a step is multiplied by
)

// steps encrypts n bytes in counter mode, and adds the ciphertext to hash: that is dst if sealing,
// and else src. n is a positive multiple of StepBytes.
//
//go:noescape
func steps(keys *roundKeys, by *factors, counter, hash *value, dst, src *byte, n int, sealing bool)

// subWord applies AES's S-box to each byte.
func subWord(word uint32) uint32

// extendedFeatures gives ECX of CPUID's leaf 7.
func extendedFeatures() uint32

const vaesAndVpclmulqdq = 1<<9 | 1<<10

var supported = cpu.X86.HasAES && cpu.X86.HasAVX2 && extendedFeatures()&vaesAndVpclmulqdq == vaesAndVpclmulqdq

type wide struct {
	cipher.AEAD
	keys   roundKeys
	powers factors // of the hash key, from the eighth down
	once   factors // the hash key, and zeros: a step with these hashes only its first block
}

func widen(standard cipher.AEAD, key [16]byte) cipher.AEAD {
	if !supported || fips140.Enabled() {
		return standard
	}
	w := &wide{AEAD: standard}
	var words [4]uint32
	for i := range words {
		words[i] = binary.LittleEndian.Uint32(key[4*i:])
	}
	for round, constant := range [...]uint32{1, 2, 4, 8, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36, 0} {
		w.keys[round] = [2][4]uint32{words, words}
		previous := bits.RotateLeft32(subWord(words[3]), -8) ^ constant
		for i := range words {
			words[i] ^= previous
			previous = words[i]
		}
	}

	zero := w.block(value{}, new(value), value{})
	h := reversed(zero[:])
	carry := -(h[1] >> 63)
	w.once[0] = value{h[0]<<1 ^ carry&1, h[1]<<1 ^ h[0]>>63 ^ carry&(0xc2<<56)} // times x
	for i, power := len(w.powers)-1, w.once[0]; i >= 0; i-- {
		w.powers[i] = power
		w.block(value{}, &power, value{})
	}
	return w
}

// block adds one block to hash, and gives the encryption of counter.
func (w *wide) block(counter value, hash *value, added value) [16]byte {
	var text [StepBytes]byte
	hash[0], hash[1] = hash[0]^added[0], hash[1]^added[1]
	steps(&w.keys, &w.once, &counter, hash, &text[0], &text[0], len(text), false)
	return [16]byte(text[:])
}

// crypt turns src into dst, and gives the tag.
func (w *wide) crypt(dst, src, nonce []byte, sealing bool) (tag [16]byte) {
	first := value{uint64(binary.BigEndian.Uint32(nonce[8:]))<<32 | 1, binary.BigEndian.Uint64(nonce)}
	counter, hash := value{first[0] + 1, first[1]}, value{}
	steps(&w.keys, &w.powers, &counter, &hash, &dst[0], &src[0], len(src), sealing)
	mask := w.block(first, &hash, value{8 * uint64(len(src))})
	binary.BigEndian.PutUint64(tag[:], hash[1]^binary.BigEndian.Uint64(mask[:]))
	binary.BigEndian.PutUint64(tag[8:], hash[0]^binary.BigEndian.Uint64(mask[8:]))
	return tag
}

func (w *wide) takes(n int, nonce, additional []byte) bool {
	const mostBytes = 1 << 30 // far from where the counter would wrap
	return n > 0 && n <= mostBytes && n%StepBytes == 0 && len(nonce) == w.NonceSize() && len(additional) == 0
}

func (w *wide) Seal(dst, nonce, plain, additional []byte) []byte {
	if !w.takes(len(plain), nonce, additional) {
		return w.AEAD.Seal(dst, nonce, plain, additional)
	}
	out := slices.Grow(dst, len(plain)+w.Overhead())[:len(dst)+len(plain)]
	tag := w.crypt(out[len(dst):], plain, nonce, true)
	return append(out, tag[:]...)
}

var errForged = errors.New("the tag does not match")

func (w *wide) Open(dst, nonce, sealed, additional []byte) ([]byte, error) {
	n := len(sealed) - w.Overhead()
	if !w.takes(n, nonce, additional) {
		return w.AEAD.Open(dst, nonce, sealed, additional)
	}
	out := slices.Grow(dst, n)[:len(dst)+n]
	if tag := w.crypt(out[len(dst):], sealed[:n], nonce, false); subtle.ConstantTimeCompare(tag[:], sealed[n:]) != 1 {
		clear(out[len(dst):])
		return nil, errForged
	}
	return out, nil
}

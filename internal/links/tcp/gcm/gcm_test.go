package gcm

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"math/rand/v2"
	"testing"
)

func both(t testing.TB, key [16]byte) (ours, standard cipher.AEAD) {
	ours, oursErr := New(key)
	block, blockErr := aes.NewCipher(key[:])
	standard, standardErr := cipher.NewGCM(block)
	if err := errors.Join(oursErr, blockErr, standardErr); err != nil {
		t.Fatal(err)
	}
	return ours, standard
}

func TestTheResultsAreThoseOfTheStandardLibrary(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	some := func(n int) []byte {
		b := make([]byte, n)
		_, _ = source.Read(b) // it never fails
		return b
	}
	for trial := range 2000 {
		ours, standard := both(t, [16]byte(some(16)))
		size := StepBytes * random.IntN(1+512>>random.IntN(9))
		if trial%8 == 0 {
			size += random.IntN(StepBytes)
		}
		nonce, plain, prefix := some(12), some(size), some(random.IntN(33))
		want := standard.Seal(bytes.Clone(prefix), nonce, plain, nil)
		inPlace := append(make([]byte, 0, len(want)), append(bytes.Clone(prefix), plain...)...)
		inPlace = ours.Seal(inPlace[:len(prefix)], nonce, inPlace[len(prefix):], nil)
		if apart := ours.Seal(bytes.Clone(prefix), nonce, plain, nil); !bytes.Equal(apart, want) || !bytes.Equal(inPlace, want) {
			t.Fatalf("trial %d: %d bytes are sealed otherwise", trial, size)
		}
		sealed := inPlace[len(prefix):]
		if got, err := ours.Open(sealed[:0], nonce, sealed, nil); err != nil || !bytes.Equal(got, plain) {
			t.Fatalf("trial %d: %d bytes do not come back: %v", trial, size, err)
		}
	}
}

func TestEveryChangedBitIsRefused(t *testing.T) {
	ours, _ := both(t, [16]byte{1})
	const nonceBytes, size = 12, 3 * StepBytes
	whole := ours.Seal(make([]byte, nonceBytes), make([]byte, nonceBytes), bytes.Repeat([]byte{7}, size), nil)
	for bit := range 8 * len(whole) {
		changed, out := bytes.Clone(whole), make([]byte, size)
		changed[bit/8] ^= 1 << (bit % 8)
		if _, err := ours.Open(out[:0], changed[:nonceBytes], changed[nonceBytes:], nil); err == nil || bytes.Count(out, []byte{0}) != size {
			t.Fatalf("with bit %d flipped, got %v and % x", bit, err, out[:8])
		}
	}
}

func BenchmarkSeal(b *testing.B) {
	ours, standard := both(b, [16]byte{1})
	for name, aead := range map[string]cipher.AEAD{"ours": ours, "standard": standard} {
		b.Run(name, func(b *testing.B) {
			nonce, plain, out := make([]byte, 12), make([]byte, 1<<16), make([]byte, 1<<17)
			b.SetBytes(int64(len(plain)))
			for b.Loop() {
				aead.Seal(out[:4], nonce, plain, nil)
			}
		})
	}
}

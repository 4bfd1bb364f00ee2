//go:build !amd64

package gcm

import "crypto/cipher"

func widen(standard cipher.AEAD, _ [16]byte) cipher.AEAD { return standard }

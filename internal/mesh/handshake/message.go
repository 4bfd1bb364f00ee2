package handshake

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

const mostMessageBytes = 16 << 10

// Send writes this side's one message: its length in two bytes, its JSON, and a signature.
func (x *Exchange) Send(message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(body) > mostMessageBytes {
		return fmt.Errorf("a handshake message of %d bytes is over the limit of %d", len(body), mostMessageBytes)
	}
	out := binary.LittleEndian.AppendUint16(nil, uint16(len(body)))
	out = append(append(out, body...), x.sign(messageLabel(x.dialler), body)...)
	_, err = x.Conn.Write(out)
	return err
}

// Receive reads the other side's message, and not a byte more.
func (x *Exchange) Receive(message any) error {
	var length [2]byte
	if _, err := io.ReadFull(x.Conn, length[:]); err != nil {
		return err
	}
	n := int(binary.LittleEndian.Uint16(length[:]))
	if n > mostMessageBytes {
		return fmt.Errorf("a handshake message of %d bytes is over the limit of %d", n, mostMessageBytes)
	}
	in := make([]byte, n+sha256.Size)
	if _, err := io.ReadFull(x.Conn, in); err != nil {
		return err
	}
	if !hmac.Equal(in[n:], x.sign(messageLabel(!x.dialler), in[:n])) {
		return errAltered
	}
	if err := json.Unmarshal(in[:n], message); err != nil {
		return fmt.Errorf("reading a handshake message: %w", err)
	}
	return nil
}

func messageLabel(dialler bool) string {
	if dialler {
		return "request"
	}
	return "verdict"
}

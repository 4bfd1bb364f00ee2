//go:build !amd64 && !arm64

package fpmode

// The bindings run on no other processor, so the mode there is always the default.
const modeBits, standard = 0, 0

func control() uint64 { return 0 }

func setControl(uint64) {}

package fpmode

// The control word is FPCR.
const (
	modeBits = 0x07c80007 // AHP, DN, FZ, RMode, FZ16; NEP, AH, FIZ
	standard = 0
)

func control() uint64

func setControl(word uint64)

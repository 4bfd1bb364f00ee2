package fpmode

// The control word has MXCSR in its low half, and the x87's control word in its high half.
const (
	sseBits  = 0xe040 // flush to zero, rounding, denormals are zero
	x87Bits  = 0x0f00 // rounding, precision
	modeBits = x87Bits<<32 | sseBits
	standard = 0x0300 << 32 // extended precision
)

func control() uint64

func setControl(word uint64)

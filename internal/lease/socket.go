package lease

// The sizes of a table's sockets.
const (
	MostSockets = 16
	// SocketBytes is the room for frames in each direction.
	SocketBytes = 32 << 10
)

// NoSocket marks a link that is a pair of rings.
const NoSocket = MostSockets

// Socket is the only connection of a session over TCP, which is not encrypted.
type Socket struct {
	FD int32
	// Failure is the errno of a call that has failed. The kernel reports it only once.
	Failure int32

	// What is known of the bytes that the kernel has yet to transmit: see package tcp's sendQueue.
	Unpaced                     bool
	Packets, Bytes, PacketBytes int64

	AckDue     bool   // a frame has come since the last Ack was written
	Bursting   bool   // the guest has left a send to Go, to be held back with those that follow
	WrittenAt  int64  // by the guest's clock, of a started send with no read since; or 0
	DataFrames uint64 // that this end has read, for its Acks
	Receipts   uint64 // that the peer has. An Ack with another count is Go's.
	NotEager   uint64 // frames sent that are not Eager

	SeqAcked, EagerAcked uint64
	Sent, Received       uint64 // bytes of the stream, in this lease

	// Out starts with the guest's frames that may have to be sent again. The kernel has not taken the bytes
	// from UnwrittenStart to UnwrittenEnd, which only the last write of a lease can leave.
	Kept, UnwrittenStart, UnwrittenEnd uint32
	// In has the bytes that have been read and not handled, from a frame's start on.
	InStart, InEnd uint32
	Out, In        [SocketBytes]byte
}

package coll

// A Kind is one of the collectives. Its number is part of every signature.
type Kind uint8

// The collectives.
const (
	Barrier Kind = iota + 1
	Broadcast
	Reduce
	AllReduce
	Gather
	GatherV
	Scatter
	ScatterV
	AllGather
	AllGatherV
	AllToAll
	AllToAllV
	ReduceScatter
	Scan
	ExScan
	Split

	// These have no algorithm of their own: see composite.go.
	Expose
	CloseWindow
	BroadcastBuffer
)

// A division says how a collective divides one of its buffers among the ranks. In a collective with
// a root, only the root's buffers are divided.
type division uint8

const (
	undivided division = iota
	equally
	byCounts
)

// traits are what signing, checking and describing a collective need to know of its kind.
type traits struct {
	name       string
	send, recv division
	untyped    bool // it has no arguments that the ranks must agree on
	rooted     bool
	reduces    bool
	needsAll   bool // no rank can finish it before every rank has called it
}

var kinds = [32]traits{
	0:             {name: "?"},
	Barrier:       {name: "Barrier", untyped: true, needsAll: true},
	Broadcast:     {name: "Broadcast", rooted: true},
	Reduce:        {name: "Reduce", rooted: true, reduces: true},
	AllReduce:     {name: "AllReduce", reduces: true, needsAll: true},
	Gather:        {name: "Gather", recv: equally, rooted: true},
	GatherV:       {name: "GatherV", recv: byCounts, rooted: true},
	Scatter:       {name: "Scatter", send: equally, rooted: true},
	ScatterV:      {name: "ScatterV", send: byCounts, rooted: true},
	AllGather:     {name: "AllGather", recv: equally, needsAll: true},
	AllGatherV:    {name: "AllGatherV", recv: byCounts},
	AllToAll:      {name: "AllToAll", send: equally, recv: equally, needsAll: true},
	AllToAllV:     {name: "AllToAllV", send: byCounts, recv: byCounts},
	ReduceScatter: {name: "ReduceScatter", send: byCounts, reduces: true},
	Scan:          {name: "Scan", reduces: true},
	ExScan:        {name: "ExScan", reduces: true},
	Split:         {name: "Split", recv: equally, untyped: true},

	Expose:          {name: "Expose", untyped: true, needsAll: true},
	CloseWindow:     {name: "Window.Close", needsAll: true},
	BroadcastBuffer: {name: "BroadcastBuffer", rooted: true},
}

func (k Kind) String() string { return kinds[k].name }

func (t *traits) divides() bool   { return t.send != undivided || t.recv != undivided }
func (t *traits) hasCounts() bool { return t.send == byCounts || t.recv == byCounts }

// sharesCounts reports whether every rank must pass the same list of counts.
func (k Kind) sharesCounts() bool { return k == AllGatherV || k == ReduceScatter }

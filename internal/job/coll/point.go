package coll

// A Point is a moment in a round of the segment.
type Point int

// The points.
const (
	Offered   Point = iota // the segment has been made or opened, and the ranks have yet to agree to use it
	Claimed                // a post has been filled
	Published              // and published, and nobody has been woken
	Waking                 // a sleeper's request has been taken, and its wake-up has not been sent
	Sleeping               // this rank has asked to be woken
	Reading                // another rank's post is about to be read
)

func (t *Team) reach(p Point) {
	if t.AtPoint != nil {
		t.AtPoint(p)
	}
}

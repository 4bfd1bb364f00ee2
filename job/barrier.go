package job

import "context"

// Barrier returns once every member has called it.
func (g *Group) Barrier(ctx context.Context) error {
	r, err := g.begin(ctx, signature(barrier)<<51)
	if err != nil {
		return err
	}
	if size := len(g.members); size > 2 && size <= fewRanks {
		r.allAtOnce(nil, blocks{})
		return r.finish()
	}
	// Dissemination: after each round, a rank has heard of twice as many.
	for distance := 1; distance < len(g.members); distance *= 2 {
		r.exchange(r.around(distance), nil, r.around(-distance), nil)
	}
	return r.finish()
}

// Up to this many ranks, a tiny collective is one round in which all tell all. Rounds cost more
// than messages do, above all when ranks share cores and each round is a turn for every rank.
const fewRanks = 8

// allAtOnce sends own to every other member, and receives theirs into all.
func (r *run) allAtOnce(own []byte, all blocks) {
	size := len(r.group.members)
	r.connectAhead(1)
	for distance := 1; distance < size; distance++ {
		r.startSend(r.around(distance), own)
	}
	for distance := 1; distance < size; distance++ {
		r.recv(r.around(-distance), all.of(r.around(-distance)))
	}
	r.wait()
}

package job

import "context"

// Barrier returns once every member has called it. So it also brings out, on every member, any
// disagreement on an earlier collective that has gone unnoticed.
func (g *Group) Barrier(ctx context.Context) error {
	r, err := g.begin(ctx, signKind(barrier))
	if err != nil {
		return err
	}
	if size := len(g.members); size > 2 && size <= fewRanks {
		throughFirst[byte](r, Sum, nil)
		return r.finish()
	}
	// Dissemination: after each round, a rank has heard of twice as many.
	for distance := 1; distance < len(g.members); distance *= 2 {
		r.exchange(r.around(distance), nil, r.around(-distance), nil)
	}
	return r.finish()
}

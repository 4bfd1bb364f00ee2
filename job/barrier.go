package job

import "context"

// Barrier returns once every member has called it.
func (g *Group) Barrier(ctx context.Context) error {
	r, err := g.begin(ctx, signature(barrier)<<51)
	if err != nil {
		return err
	}
	// Dissemination: after each round, a rank has heard of twice as many.
	for distance := 1; distance < len(g.members); distance *= 2 {
		r.exchange(r.around(distance), nil, r.around(-distance), nil)
	}
	return r.finish()
}

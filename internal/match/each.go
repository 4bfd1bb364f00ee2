package match

// Each visits every receive, in no order. Unlike List, it allocates and indexes nothing.
func (p *Posted[T]) Each(visit func(*T, Pattern)) {
	for _, s := range p.shapes {
		s.table.each(func(n *node[Receive[T]]) { visit(n.owner.Value, n.owner.want) })
	}
	for r := p.first; r != nil; r = r.next {
		visit(r.Value, r.want)
	}
}

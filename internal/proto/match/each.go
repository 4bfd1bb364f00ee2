package match

// Each visits every receive, in no order. Unlike List, it allocates and indexes nothing.
func (p *Posted[T]) Each(visit func(*T, Pattern)) {
	p.eachIndexed(func(n *node[Receive[T]]) { visit(n.owner.Value, n.owner.want) })
	for r := p.first; r != nil; r = r.next {
		visit(r.Value, r.want)
	}
}

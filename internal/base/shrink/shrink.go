// Package shrink gives back the memory of a map after a burst, which Go's own delete never does.
package shrink

import "maps"

const keptKeys = 1024 // a map that has never held more is left alone

// Delete removes key from *m, and replaces *m with a smaller copy once it is nearly empty. *peak
// goes with the map, and starts at zero. A range over *m may delete only the key that it is at.
func Delete[K comparable, V any](m *map[K]V, key K, peak *int) {
	*peak = max(*peak, len(*m))
	if delete(*m, key); *peak > keptKeys && len(*m) < *peak/16 {
		smaller := make(map[K]V, len(*m))
		maps.Copy(smaller, *m)
		*m, *peak = smaller, len(smaller)
	}
}

// Package links tests the link seam: that each link keeps its contract, and that a package outside the
// core can register one.
package links

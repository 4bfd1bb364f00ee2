// Package faults runs the scenarios of internal/testing/faultlab as tests. They need Linux, root and the
// build tag "system".
package faults

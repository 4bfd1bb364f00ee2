// Package cgroup tests buffers against the memory limit of a real control group. The tests need root, and
// the build tag "system".
package cgroup

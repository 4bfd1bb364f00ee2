package testkit

// Secret is the one that the tests' nodes share. OtherSecret is for a node that must be turned away.
const (
	Secret      = "7c1e9a40d3b85f62e0a4c9d17b38f5a6"
	OtherSecret = "b04f72d9e5a1863c47f0e29d5b6a81c3"
)

package inject

// LastRejection gives the latest handshake that a *sennit.Node turned away, or a nil cause. from is
// an IP address, or "this host".
var LastRejection func(node any) (from string, cause error)

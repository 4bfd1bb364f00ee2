package call

// Held gives how many calls the server has queued, running or being answered.
func (s *Server) Held() int {
	s.endpoint.mu.Lock()
	defer s.endpoint.mu.Unlock()
	return s.tasks.count
}

// Unanswered gives how much of a name's window is in use.
func (c *Client) Unanswered(name string) int {
	r := c.route(name)
	defer r.users.Add(-1)
	return len(r.window)
}

// Routes gives how many names the client remembers.
func (c *Client) Routes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.routes)
}

// MarkQuick makes the reader run a handler's next call with no other reader started.
func (s *Server) MarkQuick(name string) {
	s.endpoint.mu.Lock()
	defer s.endpoint.mu.Unlock()
	s.handlers[hashName(name)].score = mostScore
}

// What a test needs to be a peer that breaks the rules.
const (
	SpaceName    = spaceName
	KindReply    = kindReply
	KindNotify   = kindNotify
	KeptRoutes   = keptRoutes
	IDMask       = idMask
	WindowCalls  = windowCalls
	MaxPeerCalls = maxPeerCalls
)

var (
	HashName     = hashName
	AppendHeader = appendHeader
	ToServer     = toServer
)

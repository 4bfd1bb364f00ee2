//go:build cgo

package python

import "slices"

// After a change to this table or to call.h, write Python's twin of it, _commands.py, again:
//
//	go test ./bindings/internal/python -run TestPythonHasTheTable -update

// A mode says how a call runs.
type mode uint8

const (
	now      mode = iota // it does not wait, and keeps Python's interpreter lock
	holding              // the same, and its buffers are ours until Python releases the operation that it gets
	blocking             // it waits on the calling thread, without that lock
	started              // it does not wait, and its reply may come later, through a port
)

// A row is one command. Its signature has a name and a letter for each of Python's arguments:
//
//	h  the target, a handle          i  a signed word        r  a buffer to read, and x one that may be None
//	p  the port, or None             u  an unsigned word     w  a buffer to write, and y one that may be None
//	t  the timeout, or None          b  a truth value        R  all the rest, as buffers to read
//	g  a sennit.Buffer to give, as a word                    s  text, as a buffer
//	l  one to lend, or None
type row struct {
	name      string
	mode      mode
	signature string
	run       func(*command) reply
}

var commands []row

func init() {
	commands = slices.Concat([]row{
		{"release", now, "handle:u", func(c *command) reply { handles.drop(c.args[0]); return reply{} }}, // C knows that this is first
		{"environment", now, "pairs:i texts:R", setEnvironment},
		{"mute", now, "", mute},
		{"exit_process", blocking, "timeout:t", exit},
		{"new_port", now, "", newPort},
		{"cancel", blocking, "port:h token:u", on((*port).cancel)},
		{"copy", started, "port:p size:i queued:b to:w source:r filled:y", startCopy},
		{"take", started, "port:p inbox:h", on(taker.take)},
		{"take_blocking", blocking, "inbox:h timeout:t", on(taker.take)},
		{"label", now, "target:h role:s name:s", on(labelled.label)},

		{"new_node", blocking, "settings:s", newNode},
		{"node_dial", started, "port:p node:h address:s wait:b", on((*node).dial)},
		{"node_accepter", now, "node:h", on((*node).accepter)},
		{"node_watcher", now, "node:h", on((*node).watcher)},
		{"node_peers", now, "node:h", on((*node).peers)},
		{"node_recv", started, "port:p node:h tag:u ignore:u buffer:w", on((*node).recv)},
		{"node_listen", now, "node:h settings:s", on((*node).listen)},
		{"node_alloc", blocking, "node:h nbytes:i zeroed:b", on((*node).alloc)},
		{"node_expose", holding, "node:h memory:y readable:x", on((*node).expose)},
		{"node_retire", now, "node:h", do((*node).release)},
		{"node_closed", now, "node:h", on((*node).isClosed)},
		{"node_close", started, "port:p node:h timeout:t", on((*node).close)},

		{"peer_send", started, "port:p peer:h tag:u buffer:r", on((*peer).send)},
		{"peer_recv", started, "port:p peer:h tag:u ignore:u buffer:w", on((*peer).recv)},
		{"peer_give", started, "port:p peer:h tag:u buffer:g", on((*peer).give)},
		{"peer_lend", started, "port:p peer:h tag:u buffer:l", on((*peer).lend)},
		{"peer_take", started, "port:p peer:h tag:u ignore:u", on((*peer).take)},
		{"peer_flush", started, "port:p peer:h", waitFor((*peer).Flush)},
		{"peer_ping", started, "port:p peer:h", on((*peer).ping)},
		{"peer_health", now, "peer:h", on((*peer).health)},
		{"peer_stats", now, "peer:h", on((*peer).stats)},
		{"peer_open_stream", started, "port:p peer:h settings:s", on((*peer).openStream)},
		{"peer_open_region", started, "port:p peer:h key:r", on((*peer).openRegion)},
		{"peer_close", started, "port:p peer:h timeout:t", on((*peer).close)},
		{"peer_abort", now, "peer:h", do((*peer).Abort)},

		{"region_close", started, "port:p region:h timeout:t", waitFor((*region).close)},
		{"remote_get", started, "port:p remote:h offset:i buffer:w", on((*remote).get)},
		{"remote_put", started, "port:p remote:h offset:i buffer:r", on((*remote).put)},
		{"remote_atomic", started, "port:p remote:h offset:i swap:b value:i expected:i", on((*remote).atomic)},
		{"remote_flush", started, "port:p remote:h", on((*remote).flush)},

		{"listener_close", now, "listener:h", do((*listener).release)},

		{"stream_write", started, "port:p stream:h parts:R", on((*bufferedStream).write)},
		{"stream_post", started, "port:p stream:h parts:R", on((*bufferedStream).post)},
		{"stream_finish", started, "port:p stream:h", on((*bufferedStream).closeWrite)},
		{"stream_writing", now, "stream:h", on((*bufferedStream).isWriting)},
		{"stream_unread", now, "stream:h token:u parts:R", on((*bufferedStream).unread)},
		{"stream_closed", now, "stream:h", on((*bufferedStream).isClosed)},
		{"stream_close", started, "port:p stream:h timeout:t", on((*bufferedStream).close)},
		{"stream_abort", now, "stream:h", do((*bufferedStream).abort)},

		{"join", blocking, "settings:s", join},
		{"group_send", blocking, "group:h timeout:t to:i tag:u buffer:r", on((*group).send)},
		{"group_recv", blocking, "group:h timeout:t source:i tag:u buffer:w", on((*group).recv)},
		{"group_start_send", holding, "group:h to:i tag:u buffer:r", on((*group).startSend)},
		{"group_start_recv", holding, "group:h source:i tag:u buffer:w", on((*group).startRecv)},
		{"group_alloc", blocking, "group:h nbytes:i zeroed:b", on((*group).alloc)},
		{"group_give", blocking, "group:h timeout:t to:i buffer:g tag:u", on((*group).give)},
		{"group_take", blocking, "group:h timeout:t source:i tag:u", on((*group).take)},
		{"group_broadcast_buffer", blocking, "group:h timeout:t root:i buffer:l", on((*group).broadcastBuffer)},
		{"group_new_window", holding, "group:h memory:y readable:x", on((*group).newWindow)},
		{"group_agree", blocking, "group:h timeout:t ok:b", on((*group).agree)},
		{"group_shrink", blocking, "group:h timeout:t", on((*group).shrink)},
		{"group_grow", blocking, "group:h timeout:t size:i", on((*group).grow)},
		{"group_split", blocking, "group:h timeout:t color:i key:i", on((*group).split)},
		{"group_subgroup", now, "group:h name:s ranks:r", on((*group).subgroup)},
		{"group_newcomers", now, "group:h", on((*group).newcomers)},
		{"group_error", now, "group:h", on((*group).err)},
		{"group_door", now, "group:h", on((*group).door)},
		{"group_watch", now, "group:h", on((*group).watch)},
		{"group_revoke", now, "group:h", do((*group).Revoke)},
		{"group_leave", blocking, "group:h timeout:t", waitFor((*group).leave)},

		{"request_wait", blocking, "request:h timeout:t", on((*request).wait)},
		{"request_test", now, "request:h", on((*request).test)},
		{"request_ended", now, "request:h", on((*request).hasEnded)},
		{"request_abandon", blocking, "request:h", on((*request).abandon)},

		{"window_open", blocking, "window:h timeout:t", on((*window).open)},
		{"window_get", blocking, "window:h timeout:t rank:i offset:i buffer:w", atRank(get)},
		{"window_put", blocking, "window:h timeout:t rank:i offset:i buffer:r", atRank(put)},
		{"window_atomic", blocking, "window:h timeout:t rank:i offset:i swap:b value:i expected:i", atRank(apply)},
		{"window_flush", blocking, "window:h timeout:t rank:i", atRank(flush)},
		{"window_close", blocking, "window:h timeout:t", waitFor((*window).close)},
		{"window_closed", now, "window:h", on((*window).isClosed)},

		{"watcher_close", now, "watcher:h", do(groupWatcher.close)},
	}, collectiveRows())
}

package main

import (
	"fmt"
	"log"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/fast"
	"github.com/sennit-go/sennit/internal/lease"
	"github.com/sennit-go/sennit/internal/links/shm/ring"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/wire"
)

func init() { writers = append(writers, func(g *generator) { g.file("layout.h").Write(layout()) }) }

// sharedTypes are the structs that C declares, with all those in them. lease.Table becomes struct lease_table.
var sharedTypes = []reflect.Type{reflect.TypeFor[fast.Shared]()}

var sharedConstants = map[string]uint64{
	"FAST_ANY_TAG": uint64(sennit.AnyTag), "FAST_NO_SOURCE": fast.NoSource, "FAST_REQUESTS": fast.Requests, "FAST_SEND_BYTES": fast.SendBytes,
	"FAST_SENT": fast.Sent, "FAST_TYPES": fast.Types, "FAST_VIEWS": fast.Views, "FAST_UNSENT": fast.Unsent, "FAST_COLLECTIVES": fast.Collectives, "FAST_MOST_STORED": fast.MostStored,
	"FAST_GO_REQUESTS": fast.GoRequests, "FAST_HANDLE_NUMBER_BITS": fast.HandleNumberBits,

	"LEASE_ANY_PEER": lease.AnyPeer, "LEASE_DONE": lease.Done, "LEASE_FREE": lease.Free, "LEASE_ID_BITS": lease.IDBits,
	"LEASE_LANE_PLACES": lease.LanePlaces, "LEASE_LEASED": lease.Leased, "LEASE_LOCKED": lease.Locked, "LEASE_MOST_LINKS": lease.MostLinks,
	"LEASE_MOST_REQUESTS": lease.MostRequests, "LEASE_MOST_WORDS": lease.MostWords, "LEASE_NO_LANE": lease.NoLane, "LEASE_NO_LINK": lease.NoLink,
	"LEASE_NO_SOCKET": lease.NoSocket, "LEASE_SOCKET_BYTES": lease.SocketBytes,
	"LEASE_POSTED": lease.Posted, "LEASE_PROBES": lease.Probes, "LEASE_SPACE_STRIDE": lease.SpaceStride, "LEASE_STATE_BITS": lease.StateBits,

	"PROTO_RECEIVE_LOAD": node.ReceiveLoad, "PROTO_URGENT_LOAD": node.UrgentLoad,

	"RING_BATCH_BYTES": ring.BatchBytes, "RING_CACHE_LINE_BYTES": ring.CacheLineBytes, "RING_FAR_BYTES": ring.FarBytes,
	"RING_LONG_FRAME_BYTES": ring.LongFrameBytes, "RING_LONG_OFFSET": ring.LongOffset, "RING_NEAR_BYTES": ring.NearBytes,
	"RING_PUBLISH_SHARE": ring.PublishShare, "RING_SPARE_BYTES": ring.SpareBytes, "RING_WHOLE": ring.Whole, "RING_WORD_BYTES": ring.WordBytes,

	"WIRE_ACK": uint64(wire.Ack), "WIRE_EAGER": uint64(wire.Eager), "WIRE_HEADER_BYTES": wire.HeaderBytes, "WIRE_MAX_EAGER_BYTES": wire.MaxEagerBytes,
}

// layout gives the header that declares in C what Go shares with it. The compiler checks each offset against Go's.
func layout() []byte {
	f := new(file)
	f.line("/* Generated from Sennit's Go. Do not edit. */\n#include <stdatomic.h>\n#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>")
	for _, name := range slices.Sorted(maps.Keys(sharedConstants)) {
		f.line("#define %s %#x", name, sharedConstants[name])
	}
	declared := map[reflect.Type]bool{}
	for _, t := range sharedTypes {
		declare(f, declared, t)
	}
	return f.Bytes()
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

func snakeCase(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2"))
}

// declare gives C's name for a type that is no array, after it has written any struct that this needs.
func declare(f *file, declared map[reflect.Type]bool, t reflect.Type) string {
	switch kind := t.Kind(); {
	case t.PkgPath() == "sync/atomic":
		return "_Atomic " + strings.ToLower(t.Name()) + "_t"
	case kind == reflect.Bool:
		return "bool"
	case kind == reflect.Int || kind == reflect.Uint:
		return kind.String() + "ptr_t"
	case kind > reflect.Int && kind <= reflect.Uintptr:
		return kind.String() + "_t"
	case kind != reflect.Struct:
		log.Fatalf("C cannot share a %v", t)
	}
	name := "struct " + path.Base(t.PkgPath()) + "_" + snakeCase(t.Name())
	if declared[t] {
		return name
	}
	declared[t] = true
	var members, checks strings.Builder
	for field := range t.Fields() {
		member, lengths, element := snakeCase(field.Name), "", field.Type
		if member == "_" {
			member = fmt.Sprint("unused_", field.Offset)
		}
		for ; element.Kind() == reflect.Array; element = element.Elem() {
			lengths += fmt.Sprintf("[%d]", element.Len())
		}
		fmt.Fprintf(&members, "    %s %s%s;\n", declare(f, declared, element), member, lengths)
		fmt.Fprintf(&checks, " && offsetof(%s, %s) == %d", name, member, field.Offset)
	}
	f.line("%s {\n%s};\n_Static_assert(sizeof(%s) == %d%s, \"Go lays it out differently\");", name, &members, name, t.Size(), &checks)
	return name
}

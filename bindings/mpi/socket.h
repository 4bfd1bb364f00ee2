/* A leased socket. */
#ifndef SENNIT_SOCKET_H
#define SENNIT_SOCKET_H

#include "fast.h"

struct header {
    uint64_t kind_and_bytes, seq, space, tag;
};
_Static_assert(sizeof(struct header) == WIRE_HEADER_BYTES, "a frame's header has changed");

/* socket_read adds what has come to the bytes in hand, which must leave room. The end, or a failure, is Go's to handle. */
enum socket_read { READ_SOME, READ_NOTHING, READ_END };
HIDDEN enum socket_read socket_read(struct lease_socket *s);

HIDDEN bool socket_has_room(struct lease_socket *s, uint64_t payload_bytes);

/* socket_write keeps and writes a frame, and then ack if one is due. Unless it reports that the host has transmitted the frame,
 * the lease must end at once. */
HIDDEN bool socket_write(struct lease_socket *s, const struct header *header, const char *payload, const struct header *ack);

HIDDEN int64_t socket_clock(void);

#endif

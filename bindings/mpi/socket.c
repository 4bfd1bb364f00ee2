/* The system calls on a leased socket, as package tcp makes them. They need the node's lock, and none blocks.
 * They go round the C library's wrappers, in which a thread could be cancelled. */
#define _GNU_SOURCE
#include "socket.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NOW_AND_QUIET = MSG_DONTWAIT | MSG_NOSIGNAL };

/* moved gives the bytes that a call has moved, and notes any failure. */
static uint32_t moved(struct lease_socket *s, long result) {
    if (result < 0 && errno != EAGAIN && errno != EINTR) s->failure = errno;
    return result < 0 ? 0 : (uint32_t)result;
}

enum socket_read socket_read(struct lease_socket *s) {
    s->in_end -= s->in_start;
    if (s->in_end && s->in_start) memmove(s->in, s->in + s->in_start, s->in_end);
    s->in_start = 0, s->written_at = 0;
    long result = syscall(SYS_recvfrom, s->fd, s->in + s->in_end, sizeof s->in - s->in_end, NOW_AND_QUIET, NULL, NULL);
    uint32_t bytes = moved(s, result);
    s->in_end += bytes, s->received += bytes;
    return bytes ? READ_SOME : result == 0 || s->failure ? READ_END : READ_NOTHING;
}

static void drop_acknowledged(struct lease_socket *s) {
    uint32_t at = 0;
    for (struct header h; at < s->kept && (memcpy(&h, s->out + at, sizeof h), h.seq <= s->seq_acked);) at += sizeof h + (h.kind_and_bytes >> 32);
    if ((s->kept -= at) && at) memmove(s->out, s->out + at, s->kept);
}

bool socket_has_room(struct lease_socket *s, uint64_t payload_bytes) {
    enum { CACHED_BYTES = 4096 };
    if (s->kept > CACHED_BYTES) drop_acknowledged(s);
    return s->kept + payload_bytes + 2 * sizeof(struct header) <= sizeof s->out;
}

/* is_transmitted looks at the kernel's windows, which then answer for the next few small writes. */
static bool is_transmitted(struct lease_socket *s, bool small) {
    int unsent = 0;
    if (!small) return syscall(SYS_ioctl, s->fd, SIOCOUTQNSD, &unsent), unsent == 0;
    if (s->packets >= 0 && s->bytes >= 0) return true;
    struct unix_tcpinfo info = {0};
    syscall(SYS_getsockopt, s->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    if (info.notsent_bytes) return false;
    s->packets = (int64_t)(info.snd_cwnd < SOCKET_INITIAL_WINDOW ? info.snd_cwnd : SOCKET_INITIAL_WINDOW) - info.unacked;
    s->packet_bytes = info.snd_mss, s->bytes = (int64_t)info.snd_wnd - (int64_t)(info.bytes_sent + 1 - info.bytes_acked);
    return true;
}

bool socket_write(struct lease_socket *s, const struct header *header, const char *payload, const struct header *ack) {
    uint32_t start = s->kept, bytes = (uint32_t)(header->kind_and_bytes >> 32), offered = sizeof *header + bytes;
    memcpy(s->out + start, header, sizeof *header);
    if (bytes) memcpy(s->out + start + sizeof *header, payload, bytes);
    s->kept += offered;
    if (s->ack_due) memcpy(s->out + s->kept, ack, sizeof *ack), offered += sizeof *ack, s->ack_due = false;

    bool small = s->unpaced && offered <= SOCKET_SMALL_WRITE_BYTES, fits = small && offered <= s->packet_bytes && s->packets > 0;
    s->packets = fits ? s->packets - 1 : -1, s->bytes -= offered;
    uint32_t written = moved(s, syscall(SYS_sendto, s->fd, s->out + start, (size_t)offered, NOW_AND_QUIET | (fits ? MSG_EOR : 0), NULL, 0));
    s->sent += written;
    if (written == offered) return is_transmitted(s, small);
    s->unwritten_start = start + written, s->unwritten_end = start + offered, s->packets = -1;
    return false;
}

int64_t socket_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

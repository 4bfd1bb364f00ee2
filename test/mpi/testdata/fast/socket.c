/* A leased socket, under a kernel that does all that it may. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/sockios.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "fast.h"

long (*on_socket)(const struct transfer *t);
long socket_calls;

static long (*real_syscall)(long number, ...);

__attribute__((constructor)) static void find_syscall(void) { real_syscall = dlsym(RTLD_NEXT, "syscall"); }

/* The library's C reads and writes its sockets through this function, and Go does not. */
long syscall(long number, ...) {
    long a[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < LENGTH(a); i++) a[i] = va_arg(list, long);
    va_end(list);
    if (number != SYS_sendto && number != SYS_recvfrom) return real_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    struct transfer t = {number == SYS_sendto, (int)a[0], (int)a[3], (char *)a[1], a[2]};
    socket_calls++;
    return on_socket ? on_socket(&t) : move(&t, t.bytes);
}

long move(const struct transfer *t, long most) {
    if (most == 0) return errno = EAGAIN, -1;
    if (most > t->bytes) most = t->bytes;
    return t->writes ? send(t->fd, t->data, most, t->flags) : recv(t->fd, t->data, most, t->flags);
}

static void reset(int fd) { CHECK(!connect(fd, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr))); }

static uint64_t dice;
static int mishaps[2]; /* in reads and in writes */

/* Frames are cut anywhere, and most often in or near their headers. */
static long chop(const struct transfer *t) {
    if (below(&dice, t->writes ? 8 : 2)) return move(t, t->bytes);
    long most = below(&dice, below(&dice, 2) ? 80 : t->writes ? t->bytes : 9000), moved = move(t, most);
    mishaps[t->writes] += moved == most;
    if (most == 0 && below(&dice, 2)) errno = EINTR;
    return moved;
}

void chopped(void) {
    dice = rank, on_socket = chop;
    do mix(50);
    while (!everywhere(mishaps[0] > 200 && mishaps[1] > 200));
}

/* The connection breaks after bytes that arrive, or that are lost, or in the middle of them, or the call itself fails. */
static long sever(const struct transfer *t) {
    enum { ARRIVE, LOST, CUT, FAILED, NO_MEMORY, WAYS };
    static int calm = 20;
    int way = mishaps[t->writes] % WAYS;
    if (calm > 0 || mishaps[t->writes] > mishaps[!t->writes]) {
        long moved = move(t, t->bytes);
        return calm -= moved > 0, moved;
    }
    long moved = t->writes && way >= LOST && way != CUT ? t->bytes : move(t, way == CUT ? 1 + below(&dice, 31) : t->bytes);
    if (moved <= 0) return moved;
    mishaps[t->writes]++, calm = below(&dice, 60);
    if (way == NO_MEMORY && t->writes) return errno = ENOBUFS, -1; /* which leaves the connection up */
    reset(t->fd);
    if (way >= FAILED || (way == LOST && !t->writes)) return errno = way == LOST ? EAGAIN : ECONNRESET, -1;
    return t->writes ? t->bytes : moved;
}

/* Rank 0 breaks its connection, in a mix and then in runs of messages that nothing acknowledges. */
void severed(void) {
    if (rank == 0) on_socket = sever;
    do mix(10);
    while (!everywhere(rank || mishaps[1] >= 5));
    do {
        for (int i = 0; i < 200; i++) {
            int data[64] = {i};
            rank == i / 100 ? MPI_Send(data, 1 + i % 64, MPI_INT, rank ^ 1, 0, WORLD) : MPI_Recv(data, 64, MPI_INT, rank ^ 1, 0, WORLD, IGNORE);
            CHECK(data[0] == i);
        }
    } while (!everywhere(rank || mishaps[1] >= 10));
}

static int link_fd;

static int unsent(void) {
    int bytes;
    CHECK(!ioctl(link_fd, SIOCOUTQNSD, &bytes));
    return bytes;
}

static long watch(const struct transfer *t) {
    long moved = move(t, t->bytes);
    link_fd = t->fd, mishaps[t->writes] += t->writes && (moved < t->bytes || unsent());
    return moved;
}

/* Rank 1 has a small window. A send that C has written is complete only once it has left rank 0's socket. */
void narrow(void) {
    enum { BYTES = 7000, SMALL_FRAMES = 500, RUN = 50 };
    char *data = filled(BYTES + RUN, 1), got[BYTES];
    for (on_socket = watch; !everywhere(link_fd);) warm_up(WORLD);
    CHECK(!setsockopt(link_fd, SOL_SOCKET, rank ? SO_RCVBUF : SO_SNDBUF, &(int){8192}, sizeof(int)));
    do {
        warm_up(WORLD);
        for (int i = 0; i < RUN; i++) {
            if (rank == 1 && i % 10 == 0) usleep(500);
            if (rank == 0) CHECK(!MPI_Send(data + i, BYTES, MPI_BYTE, 1, 0, WORLD) && unsent() < SMALL_FRAMES);
            if (rank == 1) CHECK(!MPI_Recv(got, BYTES, MPI_BYTE, 0, 0, WORLD, IGNORE) && !memcmp(got, data + i, BYTES));
        }
    } while (!everywhere(rank || mishaps[1] >= 3));
}

static long write_last(const struct transfer *t) {
    if (!t->writes) return move(t, t->bytes);
    CHECK(!mkdir("last", 0700));
    on_socket = NULL;
    if (!strcmp(argument, "lost")) return reset(t->fd), t->bytes;
    return move(t, strcmp(argument, "whole") ? 10 : t->bytes);
}

/* Rank 1 finalizes, or is killed, right after the first send that C writes. */
void parting(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    warm_up(WORLD);
    if (rank == 1) on_socket = write_last;
    for (int i = 0, got;; i++) {
        CHECK(rank == 1 ? !MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD) : !MPI_Recv(&got, 1, MPI_INT, 1, 0, WORLD, IGNORE) && got == i);
        if (rank == 1 ? !on_socket : !rmdir("last")) break;
        CHECK(rank == 1 ? !MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, IGNORE) : !MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD));
    }
    if (strcmp(argument, "killed")) return;
    if (rank == 1) raise(SIGKILL);
    FAILS(MPI_ERR_PROC_ABORTED, MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, IGNORE));
    MPI_Finalize();
}

static const uint64_t mark = 0x5e11175e11175e11;

/* It waits for a read that has just a marked message and then an acknowledgement, and adds to one word of those. */
static long forge(const struct transfer *t) {
    enum { PAYLOAD = 4, ACK, WORDS = ACK + 4 };
    static const struct { const char *name; int word; uint64_t more; } faults[] = {
        {"kind", 0, 200}, {"flags", 0, 1 << 16}, {"length", 0, 0xfffffff0ull << 32}, {"sequence", 1, 1},
        {"ack-length", ACK, 8ull << 32}, {"ack-frames", ACK + 1, 1000}, {"ack-messages", ACK + 2, 1000}, {"ack-data", ACK + 3, 1},
    };
    uint64_t words[WORDS];
    long moved = move(t, t->bytes);
    if (t->writes || moved != sizeof words || (memcpy(words, t->data, sizeof words), words[PAYLOAD] != mark)) return moved;
    int i = 0;
    while (strcmp(faults[i].name, argument)) CHECK(++i < LENGTH(faults));
    words[faults[i].word] += faults[i].more;
    memcpy(t->data, words, sizeof words);
    on_socket = NULL, mishaps[0] = faults[i].word < ACK ? 1 : 2;
    return moved;
}

/* Rank 0 reads a frame with one thing wrong. Only a message that comes before that may still arrive. */
void malformed(void) {
    char text[MPI_MAX_ERROR_STRING];
    int code = MPI_SUCCESS;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 0) on_socket = forge;
    while (!code) {
        uint64_t got = 0;
        if (rank == 0) code = MPI_Send(&mark, 8, MPI_BYTE, 1, 0, WORLD);
        if (!code) code = MPI_Recv(&got, 8, MPI_BYTE, rank ^ 1, 0, WORLD, IGNORE);
        CHECK(code ? !got : got == mark && (!mishaps[0] || --mishaps[0]));
        if (!code && rank == 1) code = MPI_Send(&mark, 8, MPI_BYTE, 0, 0, WORLD);
    }
    MPI_Error_string(code, text, &(int){0});
    CHECK(has_class(code, MPI_ERR_PROC_ABORTED) && !on_socket && (rank || strstr(text, "protocol violation")));
    MPI_Finalize();
}

/* What becomes of a job when another job, or its launcher, has gone. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "processes.h"

static MPI_Comm spawn(char *name, char *role, int count) {
    MPI_Comm children;
    FAILS(MPI_SUCCESS, MPI_Comm_spawn(program, (char *[]){name, role, NULL}, count, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE));
    return children;
}

static MPI_Comm start_as_either(void) {
    MPI_Comm parent;
    start();
    MPI_Comm_get_parent(&parent);
    return parent;
}

/* One child disconnects and aborts, while the other has yet to disconnect. The parents then spawn again. */
void independent_child(void) {
    MPI_Comm inter = start_as_either();
    if (inter == MPI_COMM_NULL) {
        inter = spawn("independent_child", "aborts", 2);
        talk_across(inter);
        CHECK(!MPI_Comm_disconnect(&inter));
        CHECK(!waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT) || errno == ECHILD); /* for the children's launcher */
        inter = spawn("independent_child", NULL, 1);
        puts("survived");
    }
    talk_across(inter);
    if (arguments[0] && rank == 0) pause();
    CHECK(!MPI_Comm_disconnect(&inter));
    if (arguments[0]) MPI_Abort(WORLD, 6);
    FAILS(MPI_SUCCESS, MPI_Finalize());
}

/* A parent introduces two jobs, and disconnects from the first. All of the second then dies, having never talked to the first. */
void dead_sibling(void) {
    enum { DOOMED = 4 };
    MPI_Comm parent = start_as_either(), family, inter;
    if (parent == MPI_COMM_NULL) {
        MPI_Comm first = spawn("dead_sibling", "waits", 2), second = spawn("dead_sibling", "dies", DOOMED);
        CHECK(!MPI_Intercomm_merge(first, 0, &family) && !MPI_Intercomm_create(family, 0, second, 0, 0, &inter));
        CHECK(!MPI_Comm_disconnect(&inter) && !MPI_Comm_disconnect(&family) && !MPI_Comm_disconnect(&first));
        CHECK(!MPI_Send(NULL, 0, MPI_INT, 0, 0, second) && !MPI_Comm_disconnect(&second));
    } else if (!strcmp(arguments[0], "dies")) {
        int pids[DOOMED];
        CHECK(!MPI_Intercomm_create(WORLD, 0, parent, 0, 0, &inter) && !MPI_Gather(&(int){getpid()}, 1, MPI_INT, pids, 1, MPI_INT, 0, WORLD));
        if (rank) pause();
        CHECK(!MPI_Recv(NULL, 0, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE));
        for (int i = 1; i < DOOMED; i++) kill(pids[i], SIGSTOP); /* so that none reports another's death */
        for (int i = DOOMED; i-- > 0;) kill(pids[i], SIGKILL);
    } else {
        CHECK(!MPI_Intercomm_merge(parent, 1, &family) && !MPI_Intercomm_create(family, 0, MPI_COMM_NULL, 0, 0, &inter));
        MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
        for (int known = 0; known < DOOMED; MPIX_Comm_ack_failed(inter, DOOMED, &known)) {
            FAILS(MPIX_ERR_PROC_FAILED, MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE));
        }
    }
    FAILS(MPI_SUCCESS, MPI_Finalize());
    puts("survived");
}

static int broken_socket(void) {
    int ends[2];
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && !close(ends[1]));
    return ends[0];
}

void broken_pmi(void) {
    char number[16];
    snprintf(number, sizeof number, "%d", broken_socket());
    setenv("PMI_FD", number, 1), setenv("PMI_RANK", "0", 1), setenv("PMI_SIZE", "1", 1);
    start();
}

/* A write after the shutdown fails as one to a dead supervisor does. A shrink writes, and so does an abort, to the standard error. */
void broken_supervisor(void) {
    int found = 0;
    start();
    for (int fd = 0; fd < 256; fd++) {
        struct sockaddr_un peer = {0};
        if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer})) continue;
        if (strstr(peer.sun_path + 1, "sennit-supervisor")) found += !shutdown(fd, SHUT_WR);
    }
    CHECK(found == 1 && !MPIX_Comm_shrink(WORLD, &(MPI_Comm){0}) && dup2(broken_socket(), STDERR_FILENO) >= 0);
    puts("survived");
    MPI_Abort(WORLD, 9);
}

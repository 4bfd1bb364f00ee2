/* A rank that forks. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"

enum { MOST_DESCRIPTORS = 256 };

/* What a launcher has left open by mistake does not close on exec. */
static int count_sockets(void) {
    int count = 0;
    struct stat file;
    for (int fd = 3; fd < MOST_DESCRIPTORS; fd++) count += !fstat(fd, &file) && S_ISSOCK(file.st_mode) && fcntl(fd, F_GETFD) & FD_CLOEXEC;
    return count;
}

static int status_of(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void talk_to_all(void) {
    int all[size];
    for (int i = 0; i < size; i++) {
        MPI_Sendrecv(&rank, 1, MPI_INT, after(i), 0, &all[i], 1, MPI_INT, after(-i), 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(all[i] == after(-i));
    }
}

/* The child has the program's sockets and no others, and MPI tells it why it cannot be used. */
void forks(void) {
    int own[2], flag, length;
    char text[MPI_MAX_ERROR_STRING];
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, own));
    talk_to_all();
    CHECK(count_sockets() > 2);
    pid_t child = fork();
    if (!child) MPI_Finalize(), _exit(0);
    CHECK(status_of(child) == MPI_ERR_OTHER);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (!(child = fork())) {
        CHECK(count_sockets() == 2 && write(own[0], "x", 1) == 1);
        FAILS(MPI_ERR_OTHER, MPI_Barrier(WORLD));
        CHECK(!MPI_Error_string(MPI_ERR_OTHER, text, &length) && strstr(text, "MPI_Barrier: MPI cannot be used in a forked child"));
        CHECK(!MPI_Initialized(&flag) && flag && !MPI_Finalized(&flag) && flag);
        if (!(child = fork())) _exit(count_sockets());
        CHECK(status_of(child) == 2);
        MPI_Abort(WORLD, 7);
    }
    CHECK(status_of(child) == 7 && read(own[1], text, 1) == 1);

    /* With no descriptor free, the child cannot list them. */
    int fillers[MOST_DESCRIPTORS], used = 0;
    struct rlimit limit;
    CHECK(!getrlimit(RLIMIT_NOFILE, &limit) && !setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_DESCRIPTORS, limit.rlim_max}));
    while ((fillers[used] = dup(0)) >= 0) used++;
    if (!(child = fork())) _exit(count_sockets());
    while (used) close(fillers[--used]);
    CHECK(!setrlimit(RLIMIT_NOFILE, &limit) && status_of(child) == 2);
    talk_to_all();
}

/* The last rank dies, and leaves a child that lives until the others have seen that. */
void survived(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    talk_to_all();
    if (rank == size - 1) {
        if (fork()) raise(SIGKILL);
        alarm(100);
        while (access("seen", F_OK)) usleep(10000);
        _exit(0);
    }
    alarm(25); /* before SENNIT_LOST_AFTER */
    FAILS(MPI_ERR_PROC_ABORTED, MPI_Recv(NULL, 0, MPI_INT, size - 1, 1, WORLD, MPI_STATUS_IGNORE));
    close(creat("seen", 0600));
    FAILS(MPI_ERR_PROC_ABORTED, MPI_Finalize());
}

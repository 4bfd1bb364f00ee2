#include "processes.h"

static int attribute(int key) {
    int *value, found;
    CHECK(!MPI_Comm_get_attr(WORLD, key, &value, &found) && found);
    return *value;
}

static MPI_Comm start_child(void) {
    MPI_Comm parent;
    start();
    CHECK(!MPI_Comm_get_parent(&parent) && parent != MPI_COMM_NULL && !getenv("SENNIT_PARENT"));
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    return parent;
}

/* Its arguments are its program's number, and its directory. */
void child(void) {
    char text[MPI_MAX_PORT_NAME];
    sigset_t blocked;
    CHECK(!sigprocmask(SIG_BLOCK, NULL, &blocked) && !sigismember(&blocked, SIGUSR1));
    MPI_Comm parent = start_child(), all, inter;
    CHECK(size == 3 && attribute(MPI_APPNUM) == atoi(arguments[0]) && attribute(MPI_UNIVERSE_SIZE) >= size);
    CHECK(!arguments[1] || !strcmp(getcwd(text, sizeof text), arguments[1]) + !strcmp(arguments[2], ": x") == 2);
    CHECK(!MPI_Lookup_name("family", MPI_INFO_NULL, text) && !strcmp(text, "home"));
    talk_across(parent);
    CHECK(!MPI_Intercomm_merge(parent, 1, &all) && rank_in(all) == remote_size_of(parent) + rank && sum_over(all, 1) == size_of(all));
    /* The leaders' bridge spans the jobs, and the other parents meet these children for the first time. */
    FAILS(MPI_SUCCESS, MPI_Intercomm_create(WORLD, 0, all, 0, 1, &inter));
    talk_across(inter);
    CHECK(!MPI_Comm_free(&inter) && !MPI_Comm_free(&all) && !MPI_Comm_disconnect(&parent));
    CHECK(!MPI_Comm_get_parent(&parent) && parent == MPI_COMM_NULL && !MPI_Finalize());
}

void spawning(void) {
    MPI_Comm children, all = MPI_COMM_NULL, inter;
    int codes[5];
    start();
    CHECK(!MPI_Comm_get_parent(&children) && children == MPI_COMM_NULL);
    FAILS(MPI_ERR_SPAWN, MPI_Comm_spawn("./absent", MPI_ARGV_NULL, 2, MPI_INFO_NULL, size - 1, WORLD, &children, codes));
    CHECK(children == MPI_COMM_NULL && codes[0] == MPI_ERR_SPAWN && codes[1] == MPI_ERR_SPAWN);
    FAILS(MPI_ERR_SPAWN, MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE));
    FAILS(MPI_ERR_SPAWN, MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, hint("soft", "2:8"), 0, WORLD, &children, codes));
    FAILS(MPI_ERR_ARG, MPI_Comm_spawn(program, MPI_ARGV_NULL, -1, MPI_INFO_NULL, 0, WORLD, &children, codes));
    if (rank == 0) {
        char *dir = strdup(program), *name = strrchr(dir, '/') + 1;
        name[-1] = 0;
        MPI_Info infos[] = {hint("host", "localhost"), hint("path", dir)};
        MPI_Info_set(infos[1], "wdir", "/"), MPI_Info_set(infos[1], "soft", "0:3:2");
        char **args[] = {(char *[]){"child", "0", NULL}, (char *[]){"child", "1", "/", ": x", NULL}};
        MPI_Publish_name("family", MPI_INFO_NULL, "home");
        FAILS(MPI_SUCCESS, MPI_Comm_spawn_multiple(2, (char *[]){program, name}, args, (int[]){1, 4}, infos, 0, MPI_COMM_SELF, &children, codes));
        CHECK(remote_size_of(children) == 3 && !codes[0] && !codes[2] && codes[3] == MPI_ERR_SPAWN);
        talk_across(children);
        CHECK(!MPI_Intercomm_merge(children, 0, &all) && sum_over(all, 1) == 4);
    }
    FAILS(MPI_SUCCESS, MPI_Intercomm_create(WORLD, 0, all, 1, 1, &inter));
    talk_across(inter);
    CHECK(!MPI_Comm_disconnect(&inter));
    if (rank == 0) CHECK(!MPI_Comm_free(&all) && !MPI_Comm_disconnect(&children));
    CHECK(!MPI_Finalize());
}

/* The parent fills the universe with children, and prints their hosts. */
void placement(void) {
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Comm inter;
    start();
    MPI_Comm_get_parent(&inter);
    if (inter != MPI_COMM_NULL) {
        MPI_Get_processor_name(host, &(int){0});
        CHECK(!MPI_Send(host, (int)strlen(host) + 1, MPI_CHAR, 0, 0, inter));
    } else {
        int children = attribute(MPI_UNIVERSE_SIZE) - size;
        CHECK(!MPI_Comm_spawn(program, (char *[]){"placement", NULL}, children, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE));
        for (int from = 0; from < children; from++) CHECK(!MPI_Recv(host, sizeof host, MPI_CHAR, from, 0, inter, MPI_STATUS_IGNORE) && puts(host));
    }
    CHECK(!MPI_Finalize());
}

/* Both act as their argument says. */
void spawn_then(void) {
    MPI_Comm children;
    start();
    FAILS(MPI_SUCCESS, MPI_Comm_spawn(program, (char *[]){"late_child", arguments[0], NULL}, 2, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE));
    MPI_Comm_set_errhandler(children, MPI_ERRORS_ARE_FATAL);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, children, MPI_STATUS_IGNORE);
    if (!strcmp(arguments[0], "child aborts")) MPI_Send(NULL, 0, MPI_INT, 1, 0, children), pause();
    MPI_Comm_disconnect(&children);
    if (!strcmp(arguments[0], "parent aborts")) MPI_Abort(WORLD, 7);
    CHECK(!MPI_Finalize());
}

static void say_stopped(int number) { _exit(write(1, "stopped\n", 8) < 0 ? number : 0); }

void late_child(void) {
    MPI_Comm parent = start_child();
    if (rank == 0) signal(SIGTERM, say_stopped);
    for (int to = 0; rank == 0 && to < remote_size_of(parent); to++) MPI_Send(NULL, 0, MPI_INT, to, 0, parent);
    if (!strcmp(arguments[0], "child aborts")) {
        if (rank == 0) pause();
        for (int from = 0; from < remote_size_of(parent); from++) MPI_Recv(NULL, 0, MPI_INT, from, 0, parent, MPI_STATUS_IGNORE);
        MPI_Abort(WORLD, 6);
    }
    MPI_Comm_disconnect(&parent);
    if (!strcmp(arguments[0], "parent aborts")) pause();
    MPI_Finalize();
    if (!strcmp(arguments[0], "child fails")) exit(5);
    if (rank == 0) usleep(1500000), puts("late"); /* for longer than a supervisor waits for what a rank has left behind */
}

/* The library changes nothing that the program can see of its process.
 *
 *   guest ROLE
 *
 * Each rank that gets to the end prints "done". */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"

int rank, size;

static void start(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
}

/* Enough work for Go to start threads, collect garbage, and want to interrupt a long loop. */
static void work(void) {
    enum { COUNT = 1 << 20 };
    double *data = calloc(COUNT, sizeof *data);
    MPI_Datatype gaps;
    MPI_Type_vector(COUNT / 2, 1, 2, MPI_DOUBLE, &gaps);
    MPI_Type_commit(&gaps);
    for (int i = 0; i < 10; i++) {
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, data, 1, gaps, MPI_SUM, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&gaps);
    free(data);
}

static volatile sig_atomic_t seen[NSIG];

static void count_signal(int number) { seen[number]++; }

struct view {
    struct { void (*handler)(int); long flags, blocked; } signals[NSIG];
    struct rlimit limits[RLIM_NLIMITS];
    void *stack;
    long stack_flags, environment;
};

static struct view look(void) {
    struct view v = {0};
    sigset_t mask;
    stack_t stack;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (number == SIGSTKFLT || sigaction(number, NULL, &action)) continue;
        v.signals[number].handler = action.sa_handler;
        v.signals[number].flags = action.sa_flags & (SA_ONSTACK | SA_RESTART | SA_SIGINFO);
        v.signals[number].blocked = sigismember(&mask, number);
    }
    for (int i = 0; i < RLIM_NLIMITS; i++) getrlimit(i, &v.limits[i]);
    sigaltstack(NULL, &stack);
    v.stack = stack.ss_sp, v.stack_flags = stack.ss_flags;
    for (char **variable = environ; *variable; variable++) { /* joining leaves a mark, for the programs that a rank runs */
        if (strncmp(*variable, "SENNIT_", 7)) v.environment += digest(*variable, strlen(*variable));
    }
    return v;
}

static void check_as(const struct view *before) {
    struct view now = look();
    CHECK(!memcmp(before->signals, now.signals, sizeof now.signals));
    CHECK(!memcmp(before->limits, now.limits, sizeof now.limits));
    CHECK(before->stack == now.stack && before->stack_flags == now.stack_flags);
    CHECK(before->environment == now.environment);
}

static void *look_from_a_thread(void *unused) {
    struct view before = look();
    MPI_Barrier(MPI_COMM_SELF);
    MPI_Is_thread_main(&(int){0});
    check_as(&before);
    return unused;
}

static void unchanged(void) {
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = 512;
    CHECK(!setrlimit(RLIMIT_NOFILE, &descriptors));
    signal(SIGURG, count_signal), signal(SIGSEGV, count_signal), signal(SIGUSR2, count_signal);
    setenv("SET_BY_THE_PROGRAM", "1", 1);
    struct view before = look();
    start();
    work();
    check_as(&before);
    CHECK(!seen[SIGURG]);
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, look_from_a_thread, NULL) && !pthread_join(thread, NULL));
}

/* Signals that are sent to the process wait for the program, even those that Go's threads like to take. */
static void blocked(void) {
    const int numbers[] = {SIGUSR1, SIGTERM, SIGINT, SIGCHLD, SIGPROF, SIGURG, SIGPIPE, SIGRTMIN};
    sigset_t set;
    sigemptyset(&set);
    for (int i = 0; i < LENGTH(numbers); i++) sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < LENGTH(numbers); i++) kill(getpid(), numbers[i]);
        if (round == 0) start();
        work();
        for (int i = 0; i < LENGTH(numbers); i++) CHECK(sigtimedwait(&set, NULL, &(struct timespec){0}) > 0);
    }
}

static void use_much_stack(int number) {
    volatile char room[1 << 20];
    for (size_t i = 0; i < sizeof room; i += 256) room[i] = (char)number;
    seen[number]++;
}

/* A handler has as much stack during an MPI call as outside it. */
static void deep(void) {
    start();
    signal(SIGALRM, use_much_stack);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    for (int least = 0; least < 100; work()) MPI_Allreduce(&(int){seen[SIGALRM]}, &least, 1, MPI_INT, MPI_MIN, WORLD);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void abort_job(int number) { MPI_Abort(WORLD, number); }

static void aborting(void) {
    start();
    signal(SIGALRM, abort_job);
    if (rank == 0) ualarm(100000, 0);
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
}

static int threads(void) {
    int found = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(tasks));) found += entry->d_name[0] != '.';
    closedir(tasks);
    return found;
}

/* The parent stays, since the launcher watches it. */
static void daemonic(void) {
    int flag, version, status;
    MPI_Initialized(&flag);
    MPI_Get_version(&version, &(int){0});
    CHECK(!flag && version == 5 && threads() == 1);
    if (fork()) wait(&status), exit(status != 0);
    start();
    work();
}

/* The parent is a debugger, which would stop at any signal. */
static void traced(void) {
    int status;
    if (fork()) wait(&status), exit(status != 0);
    CHECK(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
    start();
}

enum { OWN_SLACK = 77000, MONITORS_SLACK = 5000000, CALLERS = 5 };

static long first_number(const char *thread, const char *name) {
    char path[300];
    long number = -1;
    sprintf(path, "/proc/%s/%s", thread, name);
    FILE *file = fopen(path, "r");
    if (file && fscanf(file, "%ld", &number) != 1) number = -1;
    if (file) fclose(file);
    return number;
}

/* Gives how many threads have the monitor's timer slack, and are in write. All others must have the program's. */
static int slow_writers(void) {
    int slow = 0, writing = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(tasks));) {
        long slack = entry->d_name[0] == '.' ? -1 : first_number(entry->d_name, "timerslack_ns");
        if (slack == -1 || slack == OWN_SLACK) continue;
        CHECK(slack == MONITORS_SLACK);
        slow++, writing += first_number(entry->d_name, "syscall") == SYS_write;
    }
    closedir(tasks);
    return slow == 1 ? writing : 0; /* a thread that the monitor starts has its slack for a moment */
}

static void *call_together(void *barrier) {
    MPI_Is_thread_main(&(int){0});
    CHECK(prctl(PR_GET_TIMERSLACK) == OWN_SLACK);
    pthread_barrier_wait(barrier);
    return NULL;
}

/* Go's monitor writes a trace to a pipe, which shows the number of processors. Once the pipe is full, it shows that thread. */
static void monitor(void) {
    int ends[2], processors = 0;
    char line[4096];
    pthread_t callers[CALLERS];
    static pthread_barrier_t barrier;
    CHECK((stderr = fdopen(dup(2), "w")) && !pipe(ends) && dup2(ends[1], 2) == 2 && !prctl(PR_SET_TIMERSLACK, OWN_SLACK));
    fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
    start();
    pthread_barrier_init(&barrier, NULL, CALLERS + 1);
    for (int i = 0; i < CALLERS; i++) pthread_create(&callers[i], NULL, call_together, &barrier);
    pthread_barrier_wait(&barrier);
    work();
    CHECK(prctl(PR_GET_TIMERSLACK) == OWN_SLACK);
    FILE *trace = fdopen(ends[0], "r");
    while (processors < CALLERS + 2 && fgets(line, sizeof line, trace)) sscanf(line, "SCHED %*s gomaxprocs=%d", &processors);
    CHECK(processors == CALLERS + 2); /* the main thread's, and one to spare */
    for (int filler = open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK); write(filler, line, sizeof line) > 0;) continue;
    while (!slow_writers()) usleep(1000);
    dup2(open("/dev/null", O_WRONLY), 2);
    for (int i = 0; i < 2; i++) CHECK(read(ends[0], line, sizeof line) > 0); /* which frees a whole page */
}

/* A setting that the program makes before MPI_Init counts. */
static void setting(void) {
    setenv("SENNIT_TRANSPORTS", "pigeon", 1);
    start();
}

int main(int argc, char **argv) {
    const struct { const char *name; void (*run)(void); } roles[] = {
        {"unchanged", unchanged}, {"blocked", blocked}, {"deep", deep}, {"abort", aborting}, {"daemon", daemonic}, {"setting", setting},
        {"traced", traced}, {"monitor", monitor},
    };
    for (int i = 0; i < LENGTH(roles); i++) {
        if (!strcmp(argv[argc - 1], roles[i].name)) return roles[i].run(), puts("done"), MPI_Finalize();
    }
    CHECK(!"a role of that name");
}

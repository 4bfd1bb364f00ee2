/* The library as a guest in a C process. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "../check.h"

enum { THREADS = 4, ROUNDS = 300 };
static MPI_Comm comms[THREADS];

static void *work(void *place) {
    int thread = (int)((MPI_Comm *)place - comms), is_main, value;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Request requests[2];
        MPI_Datatype type;
        MPI_Type_contiguous(1, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Irecv(&value, 1, type, MPI_ANY_SOURCE, thread, WORLD, &requests[0]);
        MPI_Issend(&i, 1, type, after(1), thread, WORLD, &requests[1]);
        MPI_Type_free(&type);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comms[thread], &requests[0]);
        MPI_Barrier(comms[thread]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        CHECK(value == i * size);
    }
    return NULL;
}

static void *await(void *request) {
    MPI_Status status;
    int cancelled;
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    return NULL;
}

void threads(void) {
    pthread_t workers[THREADS], waiter;
    MPI_Request never, copy;
    MPI_Irecv(NULL, 0, MPI_INT, after(1), THREADS, WORLD, &never);
    copy = never;
    CHECK(!pthread_create(&waiter, NULL, await, &never));
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&workers[i], NULL, work, &comms[i]));
    for (int i = 0; i < THREADS; i++) pthread_join(workers[i], NULL);
    MPI_Cancel(&copy);
    pthread_join(waiter, NULL);
}

static volatile sig_atomic_t alarms;

static void on_alarm(int number) {
    volatile char room[12000]; /* more than a Go stack has to spare */
    for (size_t i = 0; i < sizeof room; i++) room[i] = (char)number;
    alarms++;
}

/* An ordinary handler, installed after MPI_Init, interrupts MPI calls. */
void signals(void) {
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (int least = 0; least < 300;) MPI_Allreduce(&(int){alarms}, &least, 1, MPI_INT, MPI_MIN, WORLD);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(system("exit 3") == 3 << 8);
}

/* What has been started finishes while the program makes no MPI call. */
void background(void) {
    enum { COUNT = 1 << 18 };
    int *out = calloc(COUNT, sizeof *out), *in = calloc(COUNT, sizeof *in), sum = 0;
    MPI_Request requests[3];
    out[COUNT - 1] = 1;
    MPI_Irecv(in, COUNT, MPI_INT, after(-1), 0, WORLD, &requests[0]);
    MPI_Isend(out, COUNT, MPI_INT, after(1), 0, WORLD, &requests[1]);
    MPI_Iallreduce(&out[COUNT - 1], &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[2]);
    while (*(volatile int *)&sum != size || !*(volatile int *)&in[COUNT - 1]) usleep(1000);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

/* Prints the rank's host, and the sum of the ranks that share its memory. */
void hosts(void) {
    char name[MPI_MAX_PROCESSOR_NAME];
    int length, sum;
    MPI_Comm near;
    MPI_Get_processor_name(name, &length);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, near);
    printf("%d/%d %s %d\n", rank, size, name, sum);
}

/* MPI programs for the adapter's tests: job SCENE. Each checks what MPI gives it. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) (void)((condition) || MPI_Abort(MPI_COMM_WORLD, __LINE__ % 200 + 1))
#define WORLD MPI_COMM_WORLD

enum {
    MANY = 40,
    SLOW_RANK = 2
};

static int rank;
static int size;
static int next;
static int before;
static int out[MANY];
static int in[MANY][MANY];

static void send_next(int count, int tag)
{
    MPI_Send(out, count, MPI_INT, next, tag, WORLD);
}

/* Message i holds i + 1 numbers, and the last to be posted is the first to be waited for. */
static void complete_each_way(int way)
{
    MPI_Request requests[MANY];
    int indexes[MANY];
    for (int i = 0; i < MANY; i++)
        MPI_Irecv(in[i], MANY, MPI_INT, before, way, WORLD, &requests[i]);
    for (int i = 0; i < MANY; i++)
        send_next(i + 1, way);
    for (int left = MANY, done = 1; left > 0; left -= done) {
        if (way == 0)
            MPI_Wait(&requests[left - 1], MPI_STATUS_IGNORE);
        else if (way == 1)
            MPI_Test(&requests[left - 1], &done, MPI_STATUS_IGNORE);
        else if (way == 2)
            MPI_Waitany(MANY, requests, indexes, MPI_STATUS_IGNORE);
        else if (way == 3)
            MPI_Testany(MANY, requests, indexes, &done, MPI_STATUS_IGNORE);
        else if (way == 4)
            MPI_Waitsome(MANY, requests, &done, indexes, MPI_STATUSES_IGNORE);
        else if (way == 5)
            MPI_Testsome(MANY, requests, &done, indexes, MPI_STATUSES_IGNORE);
        else if (way == 6)
            MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
        else
            MPI_Testall(MANY, requests, &done, MPI_STATUSES_IGNORE);
        done = way >= 6 && done ? MANY : done;
    }
    CHECK(in[MANY - 1][0] == before);
}

static void persist(void)
{
    MPI_Request requests[2];
    MPI_Recv_init(in, 1, MPI_INT, MPI_ANY_SOURCE, 20, WORLD, &requests[0]);
    MPI_Send_init(out, 1, MPI_INT, next, 20, WORLD, &requests[1]);
    for (int i = 0; i < 4; i++) {
        if (i < 3)
            MPI_Startall(2, requests);
        // NOLINTNEXTLINE(*MPI-Checker): it knows no persistent requests
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void probe_and_cancel(void)
{
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    send_next(2, 21);
    MPI_Probe(before, 21, WORLD, &status);
    MPI_Recv(in, 2, MPI_INT, MPI_ANY_SOURCE, 21, WORLD, &status);
    CHECK(status.MPI_SOURCE == before && status.MPI_TAG == 21);
    send_next(3, 22);
    MPI_Mprobe(before, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 3, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 1, MPI_INT, before, 23, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 1, MPI_INT, MPI_PROC_NULL, 24, in, 1, MPI_INT, MPI_PROC_NULL, 24, WORLD, &status);
}

/* Ranks 0 and 2 are one half, in reverse order. Its copy carries the same tag, and is read first. */
static void use_communicators(void)
{
    MPI_Comm half;
    MPI_Comm copy;
    MPI_Request request;
    int sum = 0;
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Comm_dup(half, &copy);
    int other = rank / 2;
    MPI_Isend(out, 5, MPI_INT, other, 30, half, &request);
    MPI_Sendrecv_replace(in, 6, MPI_INT, other, 30, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, MPI_STATUS_IGNORE);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, copy);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 5, MPI_INT, other, 30, half, &request);
    MPI_Comm_free(&half);
    MPI_Comm_free(&copy);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(in[0][0] == (rank ^ 2) && sum == rank + (rank ^ 2));
}

static void tour(void)
{
    for (int way = 0; way < 8; way++)
        complete_each_way(way);
    persist();
    probe_and_cancel();
    use_communicators();
    MPI_Barrier(WORLD);
    MPI_Bcast(in, 1, MPI_INT, 1, WORLD);
    MPI_Bcast(in, 0, MPI_INT, 1, WORLD);
    MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, 3, WORLD);
    MPI_Gather(out, 1, MPI_INT, in, rank == 0, rank == 0 ? MPI_INT : MPI_DATATYPE_NULL, 0, WORLD);
    MPI_Scatter(out, 1, MPI_INT, in, 1, MPI_INT, 2, WORLD);
    MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
    MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(in[0][0] == rank * (rank + 1) / 2);
}

static void *talk(void *tag)
{
    for (int i = 0; i < MANY; i++) {
        MPI_Request request;
        MPI_Irecv(in[(size_t)tag], 1, MPI_INT, before, (int)(size_t)tag, WORLD, &request);
        send_next(1, (int)(size_t)tag);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void talk_in_threads(void)
{
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, talk, (void *)i);
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void lag(int by_collective)
{
    for (int round = 0; round < 5; round++) {
        usleep(rank == SLOW_RANK ? 200000 : 1000);
        if (by_collective)
            MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD);
        else
            MPI_Sendrecv(out, 1, MPI_INT, next, 0, in, 1, MPI_INT, before, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

/* A rank's messages to itself involve no waiting, so they show what the wrappers cost. */
static void time_messages(void)
{
    const int count = 1000000;
    double begin_s = MPI_Wtime();
    for (int i = 0; i < count; i++) {
        MPI_Send(out, 1, MPI_INT, rank, 0, WORLD);
        MPI_Recv(in, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    }
    printf("%.1f\n", (MPI_Wtime() - begin_s) * 1e9 / count);
}

int main(int argc, char **argv)
{
    int level = 0;
    if (strcmp(argv[1], "threads") == 0)
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    else
        MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    before = (rank + size - 1) % size;
    out[0] = rank;
    if (strcmp(argv[1], "tour") == 0)
        tour();
    else if (level == MPI_THREAD_MULTIPLE)
        talk_in_threads();
    else if (strcmp(argv[1], "cost") == 0)
        time_messages();
    else
        lag(strcmp(argv[1], "allreduce") == 0);
    return MPI_Finalize();
}

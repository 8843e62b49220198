/* Non-blocking receives and persistent requests, from their making to the wait or test that ends them. */
#include "adapter.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
    BUCKET_BITS = 14,
    ON_STACK = 16
};

struct request {
    LIST_ENTRY(request) link;
    TAILQ_ENTRY(request) turn;
    uint64_t number; /* rises with the time of posting */
    bool is_posted;
    MPI_Request handle;
    struct communicator *on;
    bool is_send;
    int peer;
    int tag;
    uint64_t bytes;
};

/* MPI reuses a handle as soon as it completes, so requests are looked up before the call, newest first. */
static LIST_HEAD(bucket, request) buckets[1 << BUCKET_BITS];
/* Receives under way, by envelope, oldest first. */
static TAILQ_HEAD(line, request) posted[1 << BUCKET_BITS];
static uint64_t last_number;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t slot_of(uint64_t key)
{
    return key * UINT64_C(0x9E3779B97F4A7C15) >> (64 - BUCKET_BITS);
}

static struct bucket *bucket_of(MPI_Request handle)
{
    return &buckets[slot_of((uintptr_t)handle)];
}

static struct line *line_for(const struct communicator *on, int peer, int tag)
{
    return &posted[slot_of(on->port + ((uint64_t)peer << 40) + ((uint64_t)tag << 16))];
}

/* Under the lock. */
static void set_posted(struct request *request, bool is_posted)
{
    struct line *line = line_for(request->on, request->peer, request->tag);
    if (request->is_posted)
        TAILQ_REMOVE(line, request, turn);
    if (TAILQ_EMPTY(line))
        TAILQ_INIT(line);
    if (is_posted)
        TAILQ_INSERT_TAIL(line, request, turn);
    request->is_posted = is_posted;
    request->number = ++last_number;
}

uint64_t requests_overtaken(const struct communicator *on, const MPI_Status *status, const struct request *by)
{
    uint64_t count = 0;
    pthread_mutex_lock(&lock);
    for (const struct request *other = TAILQ_FIRST(line_for(on, status->MPI_SOURCE, status->MPI_TAG));
         other && (!by || other->number < by->number); other = TAILQ_NEXT(other, turn))
        count += other->on == on && other->peer == status->MPI_SOURCE && other->tag == status->MPI_TAG;
    pthread_mutex_unlock(&lock);
    return count;
}

static int remember(struct request request, bool posts, MPI_Comm comm, const MPI_Request *handle, int result)
{
    /* Requests on MPI_PROC_NULL carry no message, and may all share one handle. */
    request.on = result == MPI_SUCCESS && request.peer != MPI_PROC_NULL ? communicator_of(comm) : NULL;
    struct request *kept = request.on ? malloc(sizeof *kept) : NULL;
    if (!kept)
        return result;
    *kept = request;
    kept->handle = *handle;
    kept->on->references++;
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(bucket_of(*handle), kept, link);
    set_posted(kept, posts);
    pthread_mutex_unlock(&lock);
    return result;
}

static struct request *find(MPI_Request handle)
{
    if (!rank_is_traced)
        return NULL;
    pthread_mutex_lock(&lock);
    struct request *request = LIST_FIRST(bucket_of(handle));
    while (request && request->handle != handle)
        request = LIST_NEXT(request, link);
    pthread_mutex_unlock(&lock);
    return request;
}

static void forget(struct request *request)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(request, link);
    set_posted(request, false);
    pthread_mutex_unlock(&lock);
    communicator_release(request->on);
    free(request);
}

#define RECEIVE(name, posts) \
    int MPI_##name(void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, \
                   MPI_Request *handle) \
    { \
        return remember((struct request){ .peer = peer, .tag = tag }, posts, comm, handle, \
                        PMPI_##name(data, count, type, peer, tag, comm, handle)); \
    }

RECEIVE(Irecv, true)
RECEIVE(Recv_init, false)

#define PERSISTENT_SEND(name) \
    int MPI_##name(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, \
                   MPI_Request *handle) \
    { \
        struct request request = { .is_send = true, .peer = peer, .tag = tag }; \
        request.bytes = message_bytes(count, type); \
        return remember(request, false, comm, handle, \
                        PMPI_##name(data, count, type, peer, tag, comm, handle)); \
    }

PERSISTENT_SEND(Send_init)
PERSISTENT_SEND(Bsend_init)
PERSISTENT_SEND(Rsend_init)
PERSISTENT_SEND(Ssend_init)

/* Starting may give a persistent request another handle. */
static int start(MPI_Request *handle)
{
    struct request *request = handle ? find(*handle) : NULL;
    if (request && request->is_send)
        message_sent(request->on, request->peer, request->tag, request->bytes);
    int result = PMPI_Start(handle);
    if (request) {
        pthread_mutex_lock(&lock);
        LIST_REMOVE(request, link);
        request->handle = *handle;
        LIST_INSERT_HEAD(bucket_of(*handle), request, link);
        set_posted(request, !request->is_send);
        pthread_mutex_unlock(&lock);
    }
    return result;
}

int MPI_Start(MPI_Request *handle)
{
    return start(handle);
}

int MPI_Startall(int count, MPI_Request handles[])
{
    if (!rank_is_traced || count <= 0 || !handles)
        return PMPI_Startall(count, handles);
    int result = MPI_SUCCESS;
    for (int i = 0; i < count && result == MPI_SUCCESS; i++)
        result = start(&handles[i]);
    return result;
}

int MPI_Request_free(MPI_Request *handle)
{
    struct request *request = handle ? find(*handle) : NULL;
    if (request)
        forget(request);
    return PMPI_Request_free(handle);
}

/* One call of the wait or test families. */
struct call {
    int count; /* 0 when it is not traced */
    const MPI_Request *handles;
    struct request **requests;
    MPI_Status *statuses; /* the caller's, or else ours */
    const struct communicator *waits_on;
    void *allocated;
    struct request *few_requests[ON_STACK];
    MPI_Status few_statuses[ON_STACK];
};

static void call_begin(struct call *call, int count, const MPI_Request *handles, MPI_Status *statuses,
                       bool waits)
{
    call->count = 0;
    call->handles = handles;
    call->statuses = statuses;
    call->waits_on = NULL;
    call->allocated = NULL;
    if (!rank_is_traced || count <= 0 || !handles)
        return;
    MPI_Status *ours = call->few_statuses;
    call->requests = call->few_requests;
    if (count > ON_STACK) {
        if (!(ours = call->allocated = malloc((size_t)count * (sizeof *ours + sizeof(struct request *)))))
            return;
        call->requests = (struct request **)(void *)(ours + count);
    }
    call->count = count;
    call->statuses = statuses == MPI_STATUSES_IGNORE ? ours : statuses;
    const struct communicator *on = communicator_of(MPI_COMM_WORLD);
    for (int i = 0; i < count; i++)
        if ((call->requests[i] = find(handles[i])))
            on = call->requests[i]->on;
    call->waits_on = waits ? on : NULL;
    rank_wait_begin(call->waits_on);
}

/* The first `done` statuses are those of the requests at `indexes`, or with NULL of the first requests. */
static int call_end(struct call *call, int result, int done, const int *indexes)
{
    for (int i = 0; i < done && i < call->count; i++) {
        int index = indexes ? indexes[i] : i;
        struct request *request = index >= 0 && index < call->count ? call->requests[index] : NULL;
        const MPI_Status *status = &call->statuses[i];
        int error = result == MPI_ERR_IN_STATUS ? status->MPI_ERROR : result;
        int is_cancelled = 0;
        if (!request || !request->is_posted || (error != MPI_SUCCESS && error != MPI_ERR_TRUNCATE))
            continue;
        PMPI_Test_cancelled(status, &is_cancelled);
        if (!is_cancelled)
            message_received(request->on, status, request);
        pthread_mutex_lock(&lock);
        set_posted(request, false);
        pthread_mutex_unlock(&lock);
    }
    rank_wait_end(call->waits_on);
    for (int i = 0; i < call->count; i++)
        if (call->requests[i] && call->handles[i] == MPI_REQUEST_NULL)
            forget(call->requests[i]);
    free(call->allocated);
    return result;
}

/* After any other error, the call's outputs may be unset. */
static bool has_outputs(int result)
{
    return result == MPI_SUCCESS || result == MPI_ERR_IN_STATUS || result == MPI_ERR_TRUNCATE;
}

#define COMPLETION(name, parameters, arguments, count, waits, done, indexes) \
    int MPI_##name parameters \
    { \
        struct call call; \
        call_begin(&call, count, handles, statuses, waits); \
        statuses = call.statuses; \
        int result = PMPI_##name arguments; \
        return call_end(&call, result, has_outputs(result) ? (done) : 0, indexes); \
    }

COMPLETION(Wait, (MPI_Request * handles, MPI_Status *statuses), (handles, statuses), 1, true, 1, NULL)
COMPLETION(Test, (MPI_Request * handles, int *flag, MPI_Status *statuses), (handles, flag, statuses), 1,
           false, *flag != 0, NULL)
COMPLETION(Waitall, (int count, MPI_Request handles[], MPI_Status *statuses), (count, handles, statuses),
           count, true, count, NULL)
COMPLETION(Testall, (int count, MPI_Request handles[], int *flag, MPI_Status statuses[]),
           (count, handles, flag, statuses), count, false, *flag ? count : 0, NULL)
COMPLETION(Waitany, (int count, MPI_Request handles[], int *index, MPI_Status *statuses),
           (count, handles, index, statuses), count, true, 1, index)
COMPLETION(Testany, (int count, MPI_Request handles[], int *index, int *flag, MPI_Status *statuses),
           (count, handles, index, flag, statuses), count, false, *flag != 0, index)
COMPLETION(Waitsome, (int count, MPI_Request handles[], int *done, int indexes[], MPI_Status statuses[]),
           (count, handles, done, indexes, statuses), count, true, *done, indexes)
COMPLETION(Testsome, (int count, MPI_Request handles[], int *done, int indexes[], MPI_Status statuses[]),
           (count, handles, done, indexes, statuses), count, false, *done, indexes)

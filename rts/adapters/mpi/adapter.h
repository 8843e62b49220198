/* The MPI adapter: wrappers over PMPI, and over the tracer's public API.
 *
 * It sends nothing of its own, and leaves arguments, statuses and errors as MPI made them. Each function here
 * takes a NULL communicator, which stands for "not traced", and then does nothing.
 */
#ifndef MPI_ADAPTER_H
#define MPI_ADAPTER_H

#include "evtrace.h"

#include <mpi.h>
#include <stdatomic.h>

struct communicator {
    _Atomic unsigned references;
    uint64_t port;           /* equal on all members */
    bool is_distinct;        /* an intracommunicator whose port no other has */
    uint64_t children;       /* made from it so far */
    uint64_t collectives;    /* recorded so far */
    _Atomic uint64_t probed; /* the envelope of a message that was recorded when probed, or 0 */
    int rank;
    int size;
    int machines[]; /* each peer's rank in MPI_COMM_WORLD, or MPI_UNDEFINED */
};

extern bool rank_is_traced;

/* The calling thread's capability. The first call announces the thread. */
evt_cap *rank_cap(void);
void rank_wait_begin(const struct communicator *on);
void rank_wait_end(const struct communicator *on);

/* Returns MPI_COMM_WORLD's, or NULL on failure. */
struct communicator *communicators_start(void);
struct communicator *communicator_of(MPI_Comm comm);
void communicator_release(struct communicator *communicator);

uint64_t message_bytes(int count, MPI_Datatype type);
void message_sent(const struct communicator *on, int peer, int tag, uint64_t bytes);
/* `by` is NULL for a receive that blocks. */
struct request;
void message_received(struct communicator *on, const MPI_Status *status, const struct request *by);

/* How many receives for just this sender and tag were posted before `by`, and are not over. */
uint64_t requests_overtaken(const struct communicator *on, const MPI_Status *status,
                            const struct request *by);

#endif

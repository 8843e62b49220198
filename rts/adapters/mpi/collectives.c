/* Collectives. Each is a span and a wait. Where every member knows who must wait for whom, entering is also a
 * send and leaving a receive, so that one costs each rank two messages however many ranks there are. */
#include "adapter.h"

enum flow {
    FLOW_UNKNOWN,
    FLOW_ALL,
    FLOW_FROM_ROOT,
    FLOW_TO_ROOT
};

struct collective {
    struct communicator *on;
    enum flow flow;
    int root;
    uint64_t bytes; /* one rank's share */
    uint64_t number;
    evt_span span;
};

static uint64_t count_on_side(const struct collective *call, enum flow root_alone)
{
    uint64_t size = (uint64_t)call->on->size;
    return call->flow == FLOW_ALL ? size : call->flow == root_alone ? 1 : size - 1;
}

static bool is_on_side(const struct collective *call, enum flow root_alone)
{
    return call->flow == FLOW_ALL ||
           (call->flow != FLOW_UNKNOWN && (call->on->rank == call->root) == (call->flow == root_alone));
}

static void enter(struct collective *call, const char *name, _Atomic evt_symbol *symbol)
{
    struct communicator *on = call->on;
    if (!on->is_distinct || on->size < 2 || call->root < 0 || call->root >= on->size)
        call->flow = FLOW_UNKNOWN;
    if (!*symbol)
        *symbol = evt_name(name);
    evt_cap *cap = rank_cap();
    call->span = evt_span_begin(cap, *symbol);
    call->number = call->flow == FLOW_UNKNOWN ? 0 : ++on->collectives;
    if (is_on_side(call, FLOW_FROM_ROOT))
        EVT(cap, message_send, .to_machine = (uint64_t)on->machines[call->root], .tag = call->number,
            .port = on->port, .size = call->bytes, .receivers = count_on_side(call, FLOW_TO_ROOT));
    rank_wait_begin(on);
}

static int leave(const struct collective *call, int result)
{
    evt_cap *cap = rank_cap();
    if (result == MPI_SUCCESS && is_on_side(call, FLOW_TO_ROOT))
        EVT(cap, message_receive, .from_machine = (uint64_t)call->on->machines[call->root],
            .tag = call->number, .port = call->on->port, .size = call->bytes,
            .senders = count_on_side(call, FLOW_FROM_ROOT));
    rank_wait_end(call->on);
    evt_span_end(cap, call->span);
    return result;
}

/* With nothing to pass on, MPI may let a rank leave at once. `share` is evaluated only where it is valid. */
#define COLLECTIVE(name, parameters, arguments, its_flow, its_root, share) \
    int MPI_##name parameters \
    { \
        static _Atomic evt_symbol symbol; \
        struct collective call = { communicator_of(comm), .root = its_root }; \
        if (!call.on) \
            return PMPI_##name arguments; \
        if (call.on->is_distinct) \
            call.bytes = (share); \
        if (call.bytes > 0) \
            call.flow = its_flow; \
        enter(&call, "MPI_" #name, &symbol); \
        return leave(&call, PMPI_##name arguments); \
    }

int MPI_Barrier(MPI_Comm comm)
{
    static _Atomic evt_symbol symbol;
    struct collective call = { communicator_of(comm), FLOW_ALL };
    if (!call.on)
        return PMPI_Barrier(comm);
    enter(&call, "MPI_Barrier", &symbol);
    return leave(&call, PMPI_Barrier(comm));
}

static uint64_t smallest_share(const struct communicator *on, const int counts[], MPI_Datatype type)
{
    int least = counts ? counts[0] : 0;
    for (int i = 1; counts && i < on->size; i++)
        least = counts[i] < least ? counts[i] : least;
    return message_bytes(least, type);
}

#define OUT const void *out, int out_count, MPI_Datatype out_type
#define IN void *in, int in_count, MPI_Datatype in_type
#define OUTS const void *out, const int out_counts[], const int out_places[], MPI_Datatype out_type
#define INS void *in, const int in_counts[], const int in_places[], MPI_Datatype in_type
#define FOLD const void *out, void *in, int count, MPI_Datatype type, MPI_Op op
#define PASS_OUT out, out_count, out_type
#define PASS_IN in, in_count, in_type
#define PASS_OUTS out, out_counts, out_places, out_type
#define PASS_INS in, in_counts, in_places, in_type
#define PASS_FOLD out, in, count, type, op
#define OUT_BYTES message_bytes(out_count, out_type)
#define IN_BYTES message_bytes(in_count, in_type)

COLLECTIVE(Bcast, (IN, int root, MPI_Comm comm), (PASS_IN, root, comm), FLOW_FROM_ROOT, root, IN_BYTES)
COLLECTIVE(Scatter, (OUT, IN, int root, MPI_Comm comm), (PASS_OUT, PASS_IN, root, comm), FLOW_FROM_ROOT, root,
           call.on->rank == root ? OUT_BYTES : IN_BYTES)
COLLECTIVE(Gather, (OUT, IN, int root, MPI_Comm comm), (PASS_OUT, PASS_IN, root, comm), FLOW_TO_ROOT, root,
           call.on->rank == root ? IN_BYTES : OUT_BYTES)
COLLECTIVE(Reduce, (FOLD, int root, MPI_Comm comm), (PASS_FOLD, root, comm), FLOW_TO_ROOT, root,
           message_bytes(count, type))
COLLECTIVE(Allreduce, (FOLD, MPI_Comm comm), (PASS_FOLD, comm), FLOW_ALL, 0, message_bytes(count, type))
COLLECTIVE(Reduce_scatter_block, (FOLD, MPI_Comm comm), (PASS_FOLD, comm), FLOW_ALL, 0,
           message_bytes(count, type))
COLLECTIVE(Reduce_scatter,
           (const void *out, void *in, const int counts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm),
           (out, in, counts, type, op, comm), FLOW_ALL, 0, smallest_share(call.on, counts, type))
COLLECTIVE(Allgather, (OUT, IN, MPI_Comm comm), (PASS_OUT, PASS_IN, comm), FLOW_ALL, 0, IN_BYTES)
COLLECTIVE(Allgatherv, (OUT, INS, MPI_Comm comm), (PASS_OUT, PASS_INS, comm), FLOW_ALL, 0,
           smallest_share(call.on, in_counts, in_type))
COLLECTIVE(Alltoall, (OUT, IN, MPI_Comm comm), (PASS_OUT, PASS_IN, comm), FLOW_ALL, 0, IN_BYTES)
COLLECTIVE(Alltoallv, (OUTS, INS, MPI_Comm comm), (PASS_OUTS, PASS_INS, comm), FLOW_UNKNOWN, 0, 0)
COLLECTIVE(Gatherv, (OUT, INS, int root, MPI_Comm comm), (PASS_OUT, PASS_INS, root, comm), FLOW_UNKNOWN, 0, 0)
COLLECTIVE(Scatterv, (OUTS, IN, int root, MPI_Comm comm), (PASS_OUTS, PASS_IN, root, comm), FLOW_UNKNOWN, 0,
           0)
COLLECTIVE(Scan, (FOLD, MPI_Comm comm), (PASS_FOLD, comm), FLOW_UNKNOWN, 0, 0)
COLLECTIVE(Exscan, (FOLD, MPI_Comm comm), (PASS_FOLD, comm), FLOW_UNKNOWN, 0, 0)

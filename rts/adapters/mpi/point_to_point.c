/* Sends, and receives that block. A send is recorded before MPI sees it, and a receive once it is over. */
#include "adapter.h"

uint64_t message_bytes(int count, MPI_Datatype type)
{
    MPI_Count size = 0;
    if (rank_is_traced && count > 0 && type && type != MPI_DATATYPE_NULL)
        PMPI_Type_size_x(type, &size);
    return (uint64_t)size * (uint64_t)count;
}

static bool is_peer(const struct communicator *on, int peer)
{
    return on && peer >= 0 && peer < on->size && on->machines[peer] != MPI_UNDEFINED;
}

void message_sent(const struct communicator *on, int peer, int tag, uint64_t bytes)
{
    if (!is_peer(on, peer) || tag < 0)
        return;
    evt_cap *cap = rank_cap();
    EVT(cap, message_send, .to_machine = (uint64_t)on->machines[peer], .tag = (uint64_t)tag, .port = on->port,
        .size = bytes);
}

static void record_arrival(const struct communicator *on, const MPI_Status *status, const struct request *by)
{
    MPI_Count bytes = 0;
    PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    evt_cap *cap = rank_cap();
    EVT(cap, message_receive, .from_machine = (uint64_t)on->machines[status->MPI_SOURCE],
        .tag = (uint64_t)status->MPI_TAG, .port = on->port, .size = bytes > 0 ? (uint64_t)bytes : 0,
        .overtaken = requests_overtaken(on, status, by));
}

static uint64_t envelope_of(const MPI_Status *status)
{
    return ((uint64_t)status->MPI_SOURCE + 1) << 32 | (uint32_t)status->MPI_TAG;
}

void message_received(struct communicator *on, const MPI_Status *status, const struct request *by)
{
    if (!is_peer(on, status->MPI_SOURCE))
        return;
    uint64_t envelope = envelope_of(status);
    if (on->probed != envelope || !atomic_compare_exchange_strong(&on->probed, &envelope, 0))
        record_arrival(on, status, by);
}

/* A message that was too long for its buffer has been taken all the same. */
static int end_receive(struct communicator *on, const MPI_Status *status, int result)
{
    if (result == MPI_SUCCESS || result == MPI_ERR_TRUNCATE)
        message_received(on, status, NULL);
    rank_wait_end(on);
    return result;
}

static struct communicator *begin_send(MPI_Comm comm, int peer, int tag, int count, MPI_Datatype type)
{
    struct communicator *on = communicator_of(comm);
    message_sent(on, peer, tag, message_bytes(count, type));
    rank_wait_begin(on);
    return on;
}

#define SEND(blocking, immediate) \
    int MPI_##blocking(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) \
    { \
        const struct communicator *on = begin_send(comm, peer, tag, count, type); \
        int result = PMPI_##blocking(data, count, type, peer, tag, comm); \
        rank_wait_end(on); \
        return result; \
    } \
    int MPI_##immediate(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, \
                        MPI_Request *request) \
    { \
        message_sent(communicator_of(comm), peer, tag, message_bytes(count, type)); \
        return PMPI_##immediate(data, count, type, peer, tag, comm, request); \
    }

SEND(Send, Isend)
SEND(Bsend, Ibsend)
SEND(Rsend, Irsend)
SEND(Ssend, Issend)

/* Only a status tells what a wildcard matched. */
#define KEPT(status) ((status) == MPI_STATUS_IGNORE ? &(MPI_Status){ 0 } : (status))

int MPI_Recv(void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Status *status)
{
    struct communicator *on = communicator_of(comm);
    MPI_Status *kept = KEPT(status);
    rank_wait_begin(on);
    return end_receive(on, kept, PMPI_Recv(data, count, type, peer, tag, comm, kept));
}

int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag, void *in,
                 int in_count, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status *status)
{
    struct communicator *on = begin_send(comm, to, out_tag, out_count, out_type);
    MPI_Status *kept = KEPT(status);
    return end_receive(on, kept,
                       PMPI_Sendrecv(out, out_count, out_type, to, out_tag, in, in_count, in_type, from,
                                     in_tag, comm, kept));
}

int MPI_Sendrecv_replace(void *data, int count, MPI_Datatype type, int to, int out_tag, int from, int in_tag,
                         MPI_Comm comm, MPI_Status *status)
{
    struct communicator *on = begin_send(comm, to, out_tag, count, type);
    MPI_Status *kept = KEPT(status);
    return end_receive(on, kept,
                       PMPI_Sendrecv_replace(data, count, type, to, out_tag, from, in_tag, comm, kept));
}

/* The probe is what waits for the sender, so the message is recorded here in place of at its receive. */
int MPI_Probe(int peer, int tag, MPI_Comm comm, MPI_Status *status)
{
    struct communicator *on = communicator_of(comm);
    MPI_Status *kept = KEPT(status);
    uint64_t none = 0;
    rank_wait_begin(on);
    int result = PMPI_Probe(peer, tag, comm, kept);
    if (result == MPI_SUCCESS && is_peer(on, kept->MPI_SOURCE) &&
        atomic_compare_exchange_strong(&on->probed, &none, envelope_of(kept)))
        record_arrival(on, kept, NULL);
    rank_wait_end(on);
    return result;
}

int MPI_Mprobe(int peer, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    struct communicator *on = communicator_of(comm);
    MPI_Status *kept = KEPT(status);
    rank_wait_begin(on);
    return end_receive(on, kept, PMPI_Mprobe(peer, tag, comm, message, kept));
}

int MPI_Improbe(int peer, int tag, MPI_Comm comm, int *found, MPI_Message *message, MPI_Status *status)
{
    MPI_Status *kept = KEPT(status);
    int result = PMPI_Improbe(peer, tag, comm, found, message, kept);
    if (result == MPI_SUCCESS && *found)
        message_received(communicator_of(comm), kept, NULL);
    return result;
}

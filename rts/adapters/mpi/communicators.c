/* What is known of each communicator, cached as an MPI attribute.
 *
 * Members agree on a port without talking: all of them make communicators from a parent in the same order, so
 * the parent's port, that count and the members identify the child.
 */
#include "adapter.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    WORLD_PORT = 1,
    PORT_BITS = 34 /* five bytes in a log */
};

static int key = MPI_KEYVAL_INVALID;
static MPI_Group world_group;
static struct communicator *world;

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ (value + 1)) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

/* Frees the group. The port is left as a hash of the members. */
static struct communicator *describe_group(MPI_Group group)
{
    int size = 0;
    PMPI_Group_size(group, &size);
    struct communicator *made = calloc(1, sizeof *made + (size_t)size * sizeof(int));
    for (int rank = 0; made && rank < size; rank++) {
        PMPI_Group_translate_ranks(group, 1, &rank, world_group, &made->machines[rank]);
        made->port = mix(made->port, (uint64_t)made->machines[rank]);
        made->size++;
    }
    PMPI_Group_free(&group);
    return made;
}

/* `lineage` is 0 when it is not known how the communicator was made. */
static struct communicator *describe(MPI_Comm comm, uint64_t lineage)
{
    int is_inter = 0;
    MPI_Group group = MPI_GROUP_NULL;
    PMPI_Comm_test_inter(comm, &is_inter);
    PMPI_Comm_group(comm, &group);
    struct communicator *made = describe_group(group);
    if (made && is_inter) {
        uint64_t local_hash = made->port;
        free(made);
        PMPI_Comm_remote_group(comm, &group);
        if ((made = describe_group(group)))
            made->port += local_hash;
    }
    if (!made)
        return NULL;
    made->port = (mix(made->port, lineage) >> (64 - PORT_BITS)) + WORLD_PORT + 1;
    made->is_distinct = lineage && !is_inter;
    made->references = 1;
    PMPI_Comm_rank(comm, &made->rank);
    PMPI_Comm_set_attr(comm, key, made);
    return made;
}

void communicator_release(struct communicator *communicator)
{
    if (--communicator->references == 0)
        free(communicator);
}

static int forget(MPI_Comm comm, int keyval, void *communicator, void *unused)
{
    (void)comm;
    (void)keyval;
    (void)unused;
    communicator_release(communicator);
    return MPI_SUCCESS;
}

struct communicator *communicators_start(void)
{
    if (PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &key, NULL) != MPI_SUCCESS ||
        PMPI_Comm_group(MPI_COMM_WORLD, &world_group) != MPI_SUCCESS)
        return NULL;
    if ((world = describe(MPI_COMM_WORLD, WORLD_PORT)))
        world->port = WORLD_PORT;
    return world;
}

static struct communicator *find(MPI_Comm comm)
{
    struct communicator *known = NULL;
    int found = 0;
    PMPI_Comm_get_attr(comm, key, (void *)&known, &found);
    return found ? known : NULL;
}

struct communicator *communicator_of(MPI_Comm comm)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!rank_is_traced || !comm || comm == MPI_COMM_NULL)
        return NULL;
    struct communicator *known = comm == MPI_COMM_WORLD ? world : find(comm);
    if (known)
        return known;
    pthread_mutex_lock(&lock);
    if (!(known = find(comm)))
        known = describe(comm, 0);
    pthread_mutex_unlock(&lock);
    return known;
}

static int adopt(struct communicator *parent, const MPI_Comm *child, int result)
{
    rank_wait_end(parent);
    if (!parent || result != MPI_SUCCESS)
        return result;
    parent->children++;
    if (*child != MPI_COMM_NULL)
        describe(*child, parent->is_distinct ? mix(parent->port, parent->children) : 0);
    return result;
}

/* The parameters must include `comm` and `child`. */
#define CONSTRUCTOR(name, parameters, ...) \
    int MPI_##name parameters \
    { \
        struct communicator *parent = communicator_of(comm); \
        rank_wait_begin(parent); \
        return adopt(parent, child, PMPI_##name(comm, __VA_ARGS__)); \
    }

CONSTRUCTOR(Comm_dup, (MPI_Comm comm, MPI_Comm *child), child)
CONSTRUCTOR(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *child), info, child)
CONSTRUCTOR(Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *child), group, child)
CONSTRUCTOR(Comm_split, (MPI_Comm comm, int color, int order, MPI_Comm *child), color, order, child)
CONSTRUCTOR(Comm_split_type, (MPI_Comm comm, int type, int order, MPI_Info info, MPI_Comm *child), type,
            order, info, child)
CONSTRUCTOR(Cart_create,
            (MPI_Comm comm, int count, const int sizes[], const int periods[], int reorder, MPI_Comm *child),
            count, sizes, periods, reorder, child)
CONSTRUCTOR(Cart_sub, (MPI_Comm comm, const int kept[], MPI_Comm *child), kept, child)
CONSTRUCTOR(Graph_create,
            (MPI_Comm comm, int count, const int index[], const int edges[], int reorder, MPI_Comm *child),
            count, index, edges, reorder, child)

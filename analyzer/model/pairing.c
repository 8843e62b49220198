#include "model/pairing.h"

enum {
    FIRST_BUCKETS = 2048,
    EDEN_CONNECT = 0x56
};

struct waiting {
    struct waiting *next;
    uint64_t skips;
    struct post post;
};

struct queue {
    struct waiting *first;
    struct waiting *last;
};

/* A route with posts that wait, or a collective under way. */
struct channel {
    struct channel *next;
    struct route route;
    struct queue queues[2]; /* by is_send, like the other pairs */
    struct post latest;     /* of a collective: its latest send, or until then its latest receive */
    uint64_t seen[2];
    uint64_t due[2];
    GArray *posts[2];
};

struct machine {
    uint64_t number;
    bool is_stated;
    bool is_eden;
};

/* A channel comes and goes with nearly every message, so they are chained and recycled here rather than kept
 * in a GHashTable. */
struct pairing {
    const evlog_reader *reader;
    struct pairing_hooks hooks;
    void *context;
    struct channel **buckets;
    size_t bucket_count;
    size_t channel_count;
    struct channel *spare_channels;
    struct waiting *spare_waiting;
    struct machine *machines; /* by process */
    size_t unstated;
    GHashTable *processes; /* machine -> process + 1 */
    bool is_logged[4096];  /* by machine, to save most lookups */
    bool is_partial;
    bool is_ambiguous;
    uint64_t claimed_twice;
};

struct pairing *pairing_create(const evlog_reader *reader, const struct pairing_hooks *hooks, void *context)
{
    size_t count = evlog_process_count(reader);
    struct pairing *pairing = g_new(struct pairing, 1);
    *pairing = (struct pairing){ reader,
                                 *hooks,
                                 context,
                                 g_new0(struct channel *, FIRST_BUCKETS),
                                 FIRST_BUCKETS,
                                 .machines = g_new(struct machine, count),
                                 .unstated = count,
                                 .processes = g_hash_table_new(NULL, NULL) };
    for (size_t i = 0; i < count; i++) {
        const struct evlog_process *info = evlog_process(reader, i);
        pairing->machines[i] = (struct machine){ i, false, strcmp(info->origin, "ghc") == 0 };
        pairing->is_partial |= info->start_ns > info->born_ns;
    }
    return pairing;
}

static inline struct channel **bucket_of(const struct pairing *pairing, const struct route *route)
{
    uint64_t hash = route->from * UINT64_C(0x9E3779B97F4A7C15) + route->to * UINT64_C(0xC2B2AE3D27D4EB4F) +
                    route->tag * UINT64_C(0xD6E8FEB86659FD93) + route->port * UINT64_C(0xA0761D6478BD642F) +
                    route->to_process * UINT64_C(0xE7037ED1A0B428DB);
    return &pairing->buckets[hash >> (64 - __builtin_ctzll(pairing->bucket_count))];
}

static inline bool is_same(const struct route *a, const struct route *b)
{
    return a->tag == b->tag && a->from == b->from && a->to == b->to && a->port == b->port &&
           a->to_process == b->to_process && a->is_collective == b->is_collective;
}

static void grow(struct pairing *pairing)
{
    g_autofree struct channel **old = pairing->buckets;
    pairing->bucket_count *= 2;
    pairing->buckets = g_new0(struct channel *, pairing->bucket_count);
    for (size_t i = 0; i < pairing->bucket_count / 2; i++) {
        for (struct channel *channel = NULL; (channel = old[i]);) {
            struct channel **bucket = bucket_of(pairing, &channel->route);
            old[i] = channel->next;
            channel->next = *bucket;
            *bucket = channel;
        }
    }
}

/* Returns the link to the route's channel, which is made if need be. */
static inline struct channel **open_channel(struct pairing *pairing, const struct route *route)
{
    if (G_UNLIKELY(8 * pairing->channel_count > pairing->bucket_count))
        grow(pairing);
    struct channel **link = bucket_of(pairing, route);
    while (*link && !is_same(&(*link)->route, route))
        link = &(*link)->next;
    if (*link)
        return link;
    struct channel *channel = *link =
        pairing->spare_channels ? pairing->spare_channels : g_new0(struct channel, 1);
    pairing->spare_channels = channel->next;
    channel->next = NULL;
    channel->route = *route;
    pairing->channel_count++;
    return link;
}

static inline void close_channel(struct pairing *pairing, struct channel **link)
{
    struct channel *channel = *link;
    *link = channel->next;
    channel->next = pairing->spare_channels;
    pairing->spare_channels = channel;
    pairing->channel_count--;
}

static inline void push(struct pairing *pairing, struct queue *queue, const struct post *post, uint64_t skips)
{
    struct waiting *waiting = pairing->spare_waiting ? pairing->spare_waiting : g_new0(struct waiting, 1);
    pairing->spare_waiting = waiting->next;
    *waiting = (struct waiting){ NULL, skips, *post };
    *(queue->first ? &queue->last->next : &queue->first) = waiting;
    queue->last = waiting;
}

/* Removes the one after `before`, or with NULL the first. The result lasts until the next push. */
static inline const struct post *take(struct pairing *pairing, struct queue *queue, struct waiting *before)
{
    struct waiting **link = before ? &before->next : &queue->first;
    struct waiting *waiting = *link;
    *link = waiting->next;
    queue->last = waiting == queue->last ? before : queue->last;
    waiting->next = pairing->spare_waiting;
    pairing->spare_waiting = waiting;
    return &waiting->post;
}

static void give_up(const struct pairing *pairing, const struct route *route, const struct post *post)
{
    if (pairing->hooks.on_unmatched)
        pairing->hooks.on_unmatched(pairing->context, route, post);
}

/* `skips` is how many sends a receive leaves for others. */
static inline void pair(struct pairing *pairing, const struct route *route, const struct post *post,
                        uint64_t skips)
{
    struct channel **link = open_channel(pairing, route);
    struct queue *own = &(*link)->queues[post->is_send];
    struct queue *others = &(*link)->queues[!post->is_send];
    /* Where sends may be missing, a receive that came first was for one of those. */
    while (G_UNLIKELY(pairing->is_partial) && post->is_send && others->first &&
           others->first->post.time_ns < post->time_ns)
        give_up(pairing, route, take(pairing, others, NULL));
    struct waiting *before = NULL;
    struct waiting *match = others->first;
    for (; match && (skips > 0 || match->skips > 0); before = match, match = match->next)
        --*(post->is_send ? &match->skips : &skips);
    if (!match) {
        push(pairing, own, post, skips);
        return;
    }
    const struct post *other = take(pairing, others, before);
    if (pairing->hooks.on_pair)
        pairing->hooks.on_pair(pairing->context, route, post->is_send ? post : other,
                               post->is_send ? other : post);
    if (!own->first && !others->first)
        close_channel(pairing, link);
}

static void reset_collective(struct channel *channel)
{
    for (int side = 0; side < 2; side++) {
        channel->seen[side] = channel->due[side] = 0;
        if (channel->posts[side])
            g_array_unref(channel->posts[side]);
        channel->posts[side] = NULL;
    }
}

/* `others` is how many posts the other side has. */
static void join(struct pairing *pairing, const struct route *route, const struct post *post, uint64_t others)
{
    struct channel **link = open_channel(pairing, route);
    struct channel *channel = *link;
    channel->seen[post->is_send]++;
    channel->due[!post->is_send] = others;
    if (post->is_send || channel->seen[true] == 0)
        channel->latest = *post;
    else if (pairing->hooks.on_pair)
        pairing->hooks.on_pair(pairing->context, route, &channel->latest, post);
    if (pairing->hooks.on_collective) {
        if (!channel->posts[post->is_send])
            channel->posts[post->is_send] = g_array_new(false, false, sizeof *post);
        g_array_append_vals(channel->posts[post->is_send], post, 1);
    }
    for (int side = 0; side < 2; side++)
        if (channel->seen[side] == 0 || channel->seen[side] < channel->due[side])
            return;
    if (pairing->hooks.on_collective)
        pairing->hooks.on_collective(pairing->context, channel->posts[true], channel->posts[false]);
    reset_collective(channel);
    close_channel(pairing, link);
}

static void state_machine(struct pairing *pairing, uint16_t process, uint64_t number)
{
    struct machine *machine = &pairing->machines[process];
    int known = pairing_process(pairing, number);
    if (machine->is_stated)
        return;
    machine->number = number;
    machine->is_stated = true;
    pairing->unstated--;
    if (number < G_N_ELEMENTS(pairing->is_logged))
        pairing->is_logged[number] = true;
    if (known < 0) {
        g_hash_table_insert(pairing->processes, GSIZE_TO_POINTER(number), GINT_TO_POINTER(process + 1));
        return;
    }
    /* The files of one rotated log share a process id. */
    uint64_t pid = evlog_process(pairing->reader, process)->pid;
    if (!pid || pid != evlog_process(pairing->reader, (size_t)known)->pid) {
        pairing->is_ambiguous = true;
        pairing->claimed_twice = number;
    }
}

static inline bool has_log(const struct pairing *pairing, uint64_t machine)
{
    return machine < G_N_ELEMENTS(pairing->is_logged) ? pairing->is_logged[machine]
                                                      : pairing_process(pairing, machine) >= 0;
}

void pairing_feed(struct pairing *pairing, const evlog_event *event, struct post *post)
{
    _Static_assert(offsetof(struct evlog_fields_message_send, receivers) ==
                       offsetof(struct evlog_fields_message_receive, senders),
                   "a receive's fields mirror a send's");
    post->lane = evlog_lane(pairing->reader, event->lane);
    post->is_send = event->kind == EVT_KIND_message_send;
    if (G_UNLIKELY(!post->is_send && event->kind != EVT_KIND_message_receive)) {
        pairing->is_partial |= event->kind == EVT_KIND_gap;
        if (event->kind == EVT_KIND_machine_begin)
            state_machine(pairing, post->lane.process, EVLOG_FIELDS(event, machine_begin)->machine);
        return;
    }
    const struct evlog_fields_message_send *fields = EVLOG_FIELDS(event, message_send);
    const struct machine *own = &pairing->machines[post->lane.process];
    post->time_ns = event->time_ns;
    post->size = fields->size;
    if (fields->receivers) {
        join(pairing, &(struct route){ .tag = fields->tag, .port = fields->port, .is_collective = true },
             post, fields->receivers);
        return;
    }
    /* Eden's two ends do not always name the same process and port, but two machines keep a tag in order. */
    struct route route = { post->is_send ? own->number : fields->to_machine,
                           post->is_send ? fields->to_machine : own->number, fields->tag,
                           own->is_eden ? 0 : fields->port, own->is_eden ? 0 : fields->to_process };
    /* Eden logs the sending of these, but never their arrival. */
    if (own->is_eden && route.tag == EDEN_CONNECT)
        return;
    if (pairing->unstated == 0 && !has_log(pairing, fields->to_machine))
        give_up(pairing, &route, post);
    else
        pair(pairing, &route, post, post->is_send ? 0 : EVLOG_FIELDS(event, message_receive)->overtaken);
}

void pairing_finish(struct pairing *pairing)
{
    for (size_t i = 0; i < pairing->bucket_count; i++) {
        for (struct channel *channel = NULL; (channel = pairing->buckets[i]);) {
            if (channel->route.is_collective)
                give_up(pairing, &channel->route, &channel->latest);
            for (int side = 0; side < 2; side++)
                while (channel->queues[side].first)
                    give_up(pairing, &channel->route, take(pairing, &channel->queues[side], NULL));
            reset_collective(channel);
            close_channel(pairing, &pairing->buckets[i]);
        }
    }
}

void pairing_destroy(struct pairing *pairing)
{
    pairing->hooks.on_unmatched = NULL;
    pairing_finish(pairing);
    for (struct channel *channel = NULL; (channel = pairing->spare_channels); g_free(channel))
        pairing->spare_channels = channel->next;
    for (struct waiting *waiting = NULL; (waiting = pairing->spare_waiting); g_free(waiting))
        pairing->spare_waiting = waiting->next;
    g_hash_table_destroy(pairing->processes);
    g_free(pairing->buckets);
    g_free(pairing->machines);
    g_free(pairing);
}

uint64_t pairing_machine(const struct pairing *pairing, size_t process)
{
    return pairing->machines[process].number;
}

int pairing_process(const struct pairing *pairing, uint64_t machine)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(pairing->processes, GSIZE_TO_POINTER(machine))) - 1;
}

bool pairing_is_partial(const struct pairing *pairing)
{
    return pairing->is_partial;
}

bool pairing_is_ambiguous(const struct pairing *pairing, uint64_t *machine)
{
    *machine = pairing->claimed_twice;
    return pairing->is_ambiguous;
}

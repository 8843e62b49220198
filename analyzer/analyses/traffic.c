#include "analyses/traffic.h"

#include "model/top.h"
#include "results/units.h"

#include <inttypes.h>

enum {
    /* A machine is slow when the waiting that starts with it comes to this part of the run. */
    SLOW_ONE_IN = 10,
    MAX_GRID = 12
};

static const struct metric_spec metrics[] = {
    { "messages.matched", UNIT_COUNT, WORSE_NEITHER, "matched", "Messages with both a send and a receive" },
    { "messages.bytes", UNIT_BYTES, WORSE_HIGHER, "their size", "The size of the matched messages" },
    { "messages.unmatched", UNIT_COUNT, WORSE_HIGHER, "unmatched",
      "Sends, receives and collectives that lack their other side" },
    { "messages.early", UNIT_COUNT, WORSE_HIGHER, "received before sent",
      "Messages whose two clocks could not be reconciled" },
    { "messages.collective_receives", UNIT_COUNT, WORSE_NEITHER, "results of collectives",
      "Times that a machine took the result of a collective" },
    METRIC_DISTRIBUTION("messages.latency", "From a send to its receive"),
    METRIC_DISTRIBUTION("messages.late_sender", "Waits for a message that had not been sent"),
    { NULL },
};

struct flow {
    uint64_t key; /* the sender's machine, then the receiver's */
    uint64_t messages;
    uint64_t bytes;
    uint64_t unmatched;
    uint64_t latency_ns;
    uint64_t worst_ns;
    uint64_t late_ns;
};

struct machine {
    uint64_t sent;
    uint64_t received;
    uint64_t waited_ns; /* for late senders */
    uint64_t caused_ns;
};

struct orphan {
    uint64_t earliness;
    struct route route;
    struct post post;
};

struct traffic {
    const struct pairing *pairing;
    size_t top;
    GHashTable *flows;
    struct flow *recent[8192]; /* saves most lookups */
    struct machine *machines;  /* by process */
    struct histogram latencies;
    struct histogram late;
    struct top orphans;
    uint64_t bytes;
    uint64_t early;
    uint64_t collective;
};

static struct flow *flow_of(struct traffic *traffic, uint64_t from, uint64_t to)
{
    uint64_t key = from << 32 | (uint32_t)to;
    struct flow **recent =
        &traffic->recent[(key * UINT64_C(0x9E3779B97F4A7C15) >> 32) % G_N_ELEMENTS(traffic->recent)];
    if (*recent && (*recent)->key == key)
        return *recent;
    if (!(*recent = g_hash_table_lookup(traffic->flows, &key))) {
        *recent = g_new0(struct flow, 1);
        (*recent)->key = key;
        g_hash_table_add(traffic->flows, *recent);
    }
    return *recent;
}

static bool is_selected(const struct model *model, const struct post *post)
{
    if (!model->selection.threads && !model->selection.caps)
        return true;
    const struct thread *thread = model_find_thread(model, post->thread);
    return thread && thread->selected && thread->lane->selected;
}

static void on_message(void *state, const struct model *model, const struct thread *receiver,
                       const struct message *message)
{
    (void)receiver;
    struct traffic *traffic = state;
    if (!is_selected(model, &message->send) && !is_selected(model, &message->receive))
        return;
    if (message->route.is_collective) {
        traffic->collective++;
        return;
    }
    uint64_t latency_ns = message->receive.time_ns - MIN(message->receive.time_ns, message->send.time_ns);
    uint64_t size = MAX(message->send.size, message->receive.size);
    struct flow *flow = flow_of(traffic, message->route.from, message->route.to);
    flow->messages++;
    flow->bytes += size;
    flow->latency_ns += latency_ns;
    flow->worst_ns = MAX(flow->worst_ns, latency_ns);
    traffic->bytes += size;
    traffic->early += message->receive.time_ns < message->send.time_ns;
    traffic->machines[message->send.lane.process].sent++;
    traffic->machines[message->receive.lane.process].received++;
    histogram_add(&traffic->latencies, latency_ns);
}

static void on_wait(void *state, const struct model *model, const struct thread *thread, uint64_t begin_ns,
                    const struct message *message)
{
    (void)model;
    (void)thread;
    struct traffic *traffic = state;
    if (message->send.time_ns <= begin_ns)
        return;
    uint64_t late_ns = message->send.time_ns - begin_ns;
    histogram_add(&traffic->late, late_ns);
    traffic->machines[message->send.lane.process].caused_ns += late_ns;
    traffic->machines[message->receive.lane.process].waited_ns += late_ns;
    if (!message->route.is_collective)
        flow_of(traffic, message->route.from, message->route.to)->late_ns += late_ns;
}

static void on_unmatched(void *state, const struct model *model, const struct route *route,
                         const struct post *post)
{
    struct traffic *traffic = state;
    if (!is_selected(model, post))
        return;
    if (!route->is_collective) {
        struct flow *flow = flow_of(traffic, route->from, route->to);
        struct machine *machine = &traffic->machines[post->lane.process];
        flow->messages++;
        flow->unmatched++;
        flow->bytes += post->size;
        ++*(post->is_send ? &machine->sent : &machine->received);
    }
    if (top_wants(&traffic->orphans, UINT64_MAX - post->time_ns))
        top_add(&traffic->orphans, &(struct orphan){ UINT64_MAX - post->time_ns, *route, *post });
}

/* A machine that is late because it waited itself only passes a delay on. */
static uint64_t own_delay_ns(const struct machine *machine)
{
    return machine->caused_ns - MIN(machine->caused_ns, machine->waited_ns);
}

static void name_slow_machine(const struct traffic *traffic, const struct model *model, struct results *out)
{
    guint count = model->processes->len;
    guint worst = 0;
    for (guint i = 1; i < count; i++)
        worst = own_delay_ns(&traffic->machines[i]) > own_delay_ns(&traffic->machines[worst]) ? i : worst;
    const struct machine *slow = &traffic->machines[worst];
    if (count < 2 || own_delay_ns(slow) <= (model->end_ns - model->begin_ns) / SLOW_ONE_IN ||
        2 * slow->waited_ns > (traffic->late.total - slow->waited_ns) / (count - 1))
        return;
    uint64_t number = pairing_machine(traffic->pairing, worst);
    results_fact(out, (struct column){ "slow_machine", NULL, UNIT_ID }, value_whole(number));
    results_paragraph(out,
                      "Machine %" PRIu64
                      " holds the others up: they waited %s for it to send, and it waited %s "
                      "for them. 'evtrace why' shows what it was doing.",
                      number, units_ns(slow->caused_ns).text, units_ns(slow->waited_ns).text);
}

static void list_machines(const struct traffic *traffic, const struct model *model, struct results *out)
{
    static const struct column columns[] = {
        { "machine", "machine", UNIT_ID },
        { "process", "process", UNIT_ID },
        { "sent", "sent", UNIT_COUNT },
        { "received", "received", UNIT_COUNT },
        { "waited_ns", "waited for late senders", UNIT_NS },
        { "caused_ns", "kept others waiting", UNIT_NS },
        { "own_delay_ns", "net", UNIT_NS },
        { "offset_ns", NULL, UNIT_NS },
        { NULL },
    };
    struct table *table = results_table(out, "machines", "Late senders", columns);
    for (guint i = 0; i < model->processes->len; i++) {
        const struct machine *machine = &traffic->machines[i];
        TABLE_ADD(table, value_whole(pairing_machine(traffic->pairing, i)), value_whole(i),
                  value_whole(machine->sent), value_whole(machine->received), value_whole(machine->waited_ns),
                  value_whole(machine->caused_ns), value_whole(own_delay_ns(machine)),
                  value_whole(evlog_process(model->reader, i)->offset_ns));
    }
    table_sort(table, (size_t)table_find_column(columns, "own_delay"), traffic->top);
}

static int by_key(const void *a, const void *b)
{
    uint64_t first = ((const struct flow *)a)->key;
    uint64_t second = ((const struct flow *)b)->key;
    return (first > second) - (first < second);
}

/* For people, while the machines are few. */
static void draw_matrix(const struct traffic *traffic, const GList *flows, struct results *out)
{
    static char titles[MAX_GRID][8];
    static struct column columns[MAX_GRID + 2] = { { "from", "from", UNIT_ID } };
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
    for (; flows; flows = flows->next) {
        uint64_t key = ((const struct flow *)flows->data)->key;
        first = MIN(first, MIN(key >> 32, (uint32_t)key));
        last = MAX(last, MAX(key >> 32, (uint32_t)key));
    }
    if (first > last || last >= MAX_GRID)
        return;
    for (uint64_t to = first; to <= last; to++) {
        g_snprintf(titles[to], sizeof titles[to], "to %u", (unsigned)to);
        columns[to - first + 1] = (struct column){ titles[to], titles[to], UNIT_COUNT };
    }
    columns[last - first + 2] = (struct column){ NULL };
    struct table *table = results_table(out, NULL, "Messages between machines", columns);
    for (uint64_t from = first; from <= last; from++) {
        struct value row[MAX_GRID + 1] = { value_whole(from) };
        for (uint64_t to = first; to <= last; to++) {
            const struct flow *flow = g_hash_table_lookup(traffic->flows, &(uint64_t){ from << 32 | to });
            row[to - first + 1] = flow ? value_whole(flow->messages) : value_absent();
        }
        table_add(table, row);
    }
}

static void list_flows(const struct traffic *traffic, struct results *out)
{
    static const struct column columns[] = {
        { "from", "from", UNIT_ID },
        { "to", "to", UNIT_ID },
        { "messages", "messages", UNIT_COUNT },
        { "bytes", "size", UNIT_BYTES },
        { "mean_latency_ns", "mean latency", UNIT_NS },
        { "max_latency_ns", "longest", UNIT_NS },
        { "late_sender_ns", "sender late by", UNIT_NS },
        { "unmatched", "unmatched", UNIT_COUNT },
        { NULL },
    };
    g_autoptr(GList) flows = g_list_sort(g_hash_table_get_keys(traffic->flows), by_key);
    draw_matrix(traffic, flows, out);
    struct table *table = results_table(out, "traffic", "Traffic", columns);
    for (const GList *at = flows; at; at = at->next) {
        const struct flow *flow = at->data;
        uint64_t matched = flow->messages - flow->unmatched;
        TABLE_ADD(table, value_whole(flow->key >> 32), value_whole((uint32_t)flow->key),
                  value_whole(flow->messages), value_whole(flow->bytes),
                  value_if(matched > 0, value_whole(flow->latency_ns / MAX(matched, 1))),
                  value_if(matched > 0, value_whole(flow->worst_ns)),
                  value_if(matched > 0, value_whole(flow->late_ns)), value_whole(flow->unmatched));
    }
    table_sort(table, (size_t)table_find_column(columns, "bytes"), traffic->top);
}

static const char *describe_orphan(const struct traffic *traffic, const struct orphan *orphan)
{
    if (orphan->route.is_collective)
        return "collective not finished by all";
    bool has_log =
        pairing_process(traffic->pairing, orphan->post.is_send ? orphan->route.to : orphan->route.from) >= 0;
    if (orphan->post.is_send)
        return has_log ? "never received" : "no log of the receiver";
    return has_log ? "no send recorded" : "no log of the sender";
}

static void list_orphans(struct traffic *traffic, struct results *out)
{
    static const struct column columns[] = {
        { "time_ns", "at", UNIT_TIME }, { "from", "from", UNIT_ID },
        { "to", "to", UNIT_ID },        { "tag", "tag", UNIT_ID },
        { "port", "port", UNIT_ID },    { "bytes", "size", UNIT_BYTES },
        { "fate", "fate", UNIT_TEXT },  { NULL },
    };
    struct table *table = results_table(out, "unmatched", "Unmatched messages", columns);
    top_settle(&traffic->orphans);
    for (guint i = 0; i < traffic->orphans.items->len; i++) {
        const struct orphan *orphan = &g_array_index(traffic->orphans.items, struct orphan, i);
        const struct route *route = &orphan->route;
        TABLE_ADD(table, value_whole(orphan->post.time_ns),
                  value_if(!route->is_collective, value_whole(route->from)),
                  value_if(!route->is_collective, value_whole(route->to)), value_whole(route->tag),
                  value_whole(route->port), value_whole(orphan->post.size),
                  value_string(describe_orphan(traffic, orphan)));
    }
    table->rows_left_out = traffic->orphans.seen - traffic->orphans.items->len;
}

static void finish(void *state, const struct model *model, struct results *out)
{
    struct traffic *traffic = state;
    if (traffic->latencies.count + traffic->orphans.seen + traffic->collective == 0)
        return;
    name_slow_machine(traffic, model, out);
    results_heading(out, "Messages");
    results_metric(out, metrics, "messages.matched", value_whole(traffic->latencies.count));
    results_metric(out, metrics, "messages.bytes", value_whole(traffic->bytes));
    results_metric(out, metrics, "messages.unmatched", value_whole(traffic->orphans.seen));
    results_metric(out, metrics, "messages.early", value_whole(traffic->early));
    results_metric(out, metrics, "messages.collective_receives", value_whole(traffic->collective));
    struct table *times = results_distributions(out);
    results_distribution(times, metrics, "messages.latency", "latency", &traffic->latencies);
    results_distribution(times, metrics, "messages.late_sender", "wait for a late sender", &traffic->late);
    list_flows(traffic, out);
    list_machines(traffic, model, out);
    list_orphans(traffic, out);
    if (pairing_is_partial(traffic->pairing))
        results_note(out,
                     "the logs lack part of the run, so clocks are not aligned by messages, and a receive "
                     "may be paired with the wrong send.");
}

static void release(void *state)
{
    struct traffic *traffic = state;
    g_hash_table_destroy(traffic->flows);
    g_free(traffic->machines);
    histogram_release(&traffic->latencies);
    histogram_release(&traffic->late);
    top_release(&traffic->orphans);
}

static guint hash_flow(const void *key)
{
    return (guint)(*(const uint64_t *)key * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

static void start(void *state, struct model *model, const void *options)
{
    struct traffic *traffic = state;
    size_t top = options ? *(const size_t *)options : 1;
    traffic->top = top;
    traffic->flows = g_hash_table_new_full(hash_flow, g_int64_equal, g_free, NULL);
    traffic->machines = g_new0(struct machine, model->processes->len);
    traffic->orphans = top_make(sizeof(struct orphan), top, NULL);
    traffic->pairing =
        messages_watch(model, &(struct message_hooks){ NULL, on_message, on_wait, on_unmatched }, traffic);
}

const struct analysis traffic_analysis = {
    .state_size = sizeof(struct traffic),
    .metrics = metrics,
    .start = start,
    .finish = finish,
    .release = release,
};

const struct pairing *traffic_watch(struct model *model, size_t top)
{
    return ((const struct traffic *)model_watch(model, &traffic_analysis, &top))->pairing;
}

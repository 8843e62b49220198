#include "cli/alignment.h"

#include "cli/command.h"
#include "cli/passes.h"
#include "cli/prefetch.h"
#include "merge.h"
#include "model/clocks.h"
#include "model/pairing.h"
#include "results/units.h"

#include <math.h>

enum {
    /* A larger collective bounds each clock against that of the last to come, rather than against all. */
    SMALL_COLLECTIVE = 8
};

struct opening {
    bool has_messages;
    uint64_t first_ns;
};

struct gathering {
    struct clocks *clocks;
    const uint64_t *shifts_ns; /* by process: what this pass adds to its own clock */
    uint64_t *left_ns;         /* by process: when it left the latest large collective */
};

static struct opening read_opening(const char *path)
{
    char error[EVLOG_ERROR_SIZE];
    evlog_reader *reader = evlog_open(&path, 1, NULL, error);
    void *batch = g_malloc(EVLOG_MIN_BATCH);
    size_t size = reader ? evlog_read(reader, batch, EVLOG_MIN_BATCH) : 0;
    struct opening opening = { false, 0 };
    EVLOG_FOREACH (event, batch, size) {
        opening = (struct opening){
            event->kind >= EVT_KIND_machine_begin && event->kind <= EVT_KIND_message_receive, event->time_ns
        };
        if (opening.has_messages)
            break;
    }
    evlog_close(reader);
    g_free(batch);
    return opening;
}

bool alignment_applies(const evlog_reader *reader, const GPtrArray *paths)
{
    /* The processes of one log of ours share a clock. */
    bool is_merged = paths->len == 1 && g_str_equal(evlog_process(reader, 0)->format, "evlog");
    if (evlog_process_count(reader) < 2 || is_merged || !passes_can_repeat(paths))
        return false;
    for (guint i = 0; i < paths->len; i++)
        if (read_opening(paths->pdata[i]).has_messages)
            return true;
    return false;
}

static uint64_t own_ns(const struct gathering *gathering, const struct post *post)
{
    return post->time_ns - gathering->shifts_ns[post->lane.process];
}

static void bound(const struct gathering *gathering, const struct post *send, const struct post *receive)
{
    clocks_add(gathering->clocks, send->lane.process, own_ns(gathering, send), receive->lane.process,
               own_ns(gathering, receive));
}

static void on_pair(void *gathering, const struct route *route, const struct post *send,
                    const struct post *receive)
{
    if (!route->is_collective)
        bound(gathering, send, receive);
}

/* All leave a collective at about one time, so whatever the clocks say, the last to come waited least. */
static uint16_t last_to_come(const struct gathering *gathering, const GArray *sends, const GArray *receives)
{
    const struct post *in = &g_array_index(sends, struct post, 0);
    const struct post *out = &g_array_index(receives, struct post, 0);
    for (guint i = 0; i < receives->len; i++)
        gathering->left_ns[out[i].lane.process] = out[i].time_ns;
    const struct post *last = in;
    for (const struct post *send = in; send < in + sends->len; send++)
        if (gathering->left_ns[send->lane.process] - send->time_ns <
            gathering->left_ns[last->lane.process] - last->time_ns)
            last = send;
    return last->lane.process;
}

static void on_collective(void *gathering, const GArray *sends, const GArray *receives)
{
    const struct post *in = &g_array_index(sends, struct post, 0);
    const struct post *out = &g_array_index(receives, struct post, 0);
    bool is_small = MIN(sends->len, receives->len) <= SMALL_COLLECTIVE;
    uint16_t hub = is_small ? 0 : last_to_come(gathering, sends, receives);
    guint hub_out = 0;
    while (hub_out + 1 < receives->len && out[hub_out].lane.process != hub)
        hub_out++;
    for (guint send = 0; send < sends->len; send++) {
        bool bounds_all = is_small || in[send].lane.process == hub;
        for (guint receive = 0; receive < (bounds_all ? receives->len : 1); receive++)
            bound(gathering, &in[send], &out[bounds_all ? receive : hub_out]);
    }
}

/* A job's machines start together, so however wrong their clocks are, few messages then wait to be paired. */
static void start_together(evlog_reader *reader, uint64_t *shifts_ns)
{
    size_t count = evlog_process_count(reader);
    uint64_t *first_ns = g_new(uint64_t, count);
    uint64_t latest_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const char *path = evlog_process(reader, i)->path;
        bool shares_log = i > 0 && strcmp(path, evlog_process(reader, i - 1)->path) == 0;
        first_ns[i] = shares_log ? first_ns[i - 1] : read_opening(path).first_ns;
        latest_ns = MAX(latest_ns, first_ns[i]);
    }
    for (size_t i = 0; i < count; i++) {
        shifts_ns[i] = latest_ns - first_ns[i];
        evlog_align(reader, i, shifts_ns[i], 0);
    }
    g_free(first_ns);
}

/* False when messages cannot be paired for certain. */
static bool gather(struct clocks *clocks, evlog_reader *reader)
{
    uint64_t *shifts_ns = g_new(uint64_t, evlog_process_count(reader));
    start_together(reader, shifts_ns);
    merge_loosen(reader);
    g_autofree uint64_t *left_ns = g_new0(uint64_t, evlog_process_count(reader));
    struct gathering gathering = { clocks, shifts_ns, left_ns };
    struct pairing *pairing =
        pairing_create(reader, &(struct pairing_hooks){ on_pair, NULL, on_collective }, &gathering);
    struct prefetch *prefetch = prefetch_start(reader, false);
    struct post post = { 0 };
    uint64_t machine = 0;
    bool is_sure = !pairing_is_partial(pairing);
    for (const struct batch *batch = NULL; is_sure && (batch = prefetch_next(prefetch));) {
        EVLOG_FOREACH (event, batch->bytes, batch->size)
            if (event->kind >= EVT_KIND_machine_begin)
                pairing_feed(pairing, event, &post);
        is_sure = !pairing_is_partial(pairing) && !pairing_is_ambiguous(pairing, &machine);
    }
    prefetch_stop(prefetch);
    pairing_destroy(pairing);
    g_free(shifts_ns);
    return is_sure;
}

/* One clock for each process, to be freed; NULL when there is no telling. */
static struct clock *find_fit(evlog_reader *reader)
{
    size_t count = evlog_process_count(reader);
    struct clocks *clocks = clocks_create(count);
    struct clock *fit = g_new0(struct clock, count);
    for (size_t i = 0; i < count; i++)
        fit[i].offset_ns =
            (double)(int64_t)(evlog_process(reader, i)->offset_ns - evlog_process(reader, 0)->offset_ns);
    if (!gather(clocks, reader))
        g_clear_pointer(&fit, g_free);
    double early_ns = fit ? clocks_solve(clocks, fit) : 0;
    if (early_ns > 0)
        complain("no steady clocks fit these messages, so some seem to arrive up to %s before they are sent",
                 units_ns((uint64_t)early_ns).text);
    clocks_destroy(clocks);
    return fit;
}

static char *name_logs(const evlog_reader *reader)
{
    GString *name = g_string_new(NULL);
    for (size_t i = 0; i < evlog_process_count(reader); i++)
        g_string_append_printf(name, "%s\n", evlog_process(reader, i)->path);
    return g_string_free(name, false);
}

bool alignment_apply(evlog_reader *reader, const GPtrArray *paths, GHashTable *fits)
{
    size_t count = evlog_process_count(reader);
    g_autofree char *logs = name_logs(reader);
    if (!g_hash_table_contains(fits, logs)) {
        evlog_reader *second = passes_open(paths, NULL);
        if (!second)
            return false;
        g_hash_table_insert(fits, g_strdup(logs),
                            evlog_process_count(second) == count ? find_fit(second) : NULL);
        evlog_close(second);
    }
    const struct clock *fit = g_hash_table_lookup(fits, logs);
    double first_ns = INFINITY;
    for (size_t i = 0; fit && i < count; i++)
        first_ns = fmin(first_ns, fit[i].offset_ns);
    for (size_t i = 0; fit && i < count; i++)
        evlog_align(reader, i, (uint64_t)llround(fit[i].offset_ns - first_ns), fit[i].drift);
    return true;
}

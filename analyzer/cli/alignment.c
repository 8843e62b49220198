#include "cli/alignment.h"

#include "cli/command.h"
#include "cli/prefetch.h"
#include "model/clocks.h"
#include "model/pairing.h"
#include "results/units.h"

#include <math.h>

enum {
    /* A larger collective bounds each clock against two others, rather than against all. */
    SMALL_COLLECTIVE = 8
};

static bool opens_with_messages(const char *path)
{
    char error[EVLOG_ERROR_SIZE];
    evlog_reader *reader = evlog_open(&path, 1, NULL, error);
    g_autofree void *batch = g_malloc(EVLOG_MIN_BATCH);
    size_t size = reader ? evlog_read(reader, batch, EVLOG_MIN_BATCH) : 0;
    bool found = false;
    EVLOG_FOREACH (event, batch, size)
        found |= event->kind >= EVT_KIND_machine_begin && event->kind <= EVT_KIND_message_receive;
    evlog_close(reader);
    return found;
}

bool alignment_applies(const evlog_reader *reader, const GPtrArray *paths)
{
    if (evlog_process_count(reader) < 2)
        return false;
    for (guint i = 0; i < paths->len; i++)
        if (strcmp(paths->pdata[i], "-") == 0 || !g_file_test(paths->pdata[i], G_FILE_TEST_IS_REGULAR))
            return false;
    for (guint i = 0; i < paths->len; i++)
        if (opens_with_messages(paths->pdata[i]))
            return true;
    return false;
}

static void bound(struct clocks *clocks, const struct post *send, const struct post *receive)
{
    clocks_add(clocks, send->lane.process, send->time_ns, receive->lane.process, receive->time_ns);
}

static void on_pair(void *clocks, const struct route *route, const struct post *send,
                    const struct post *receive)
{
    if (!route->is_collective)
        bound(clocks, send, receive);
}

static void on_collective(void *clocks, const GArray *sends, const GArray *receives)
{
    const struct post *in = &g_array_index(sends, struct post, 0);
    const struct post *out = &g_array_index(receives, struct post, 0);
    guint latest = sends->len - MIN(sends->len, sends->len > SMALL_COLLECTIVE ? 1 : SMALL_COLLECTIVE);
    for (guint send = 0; send < sends->len; send++)
        for (guint receive = 0; receive < (send >= latest ? receives->len : 1); receive++)
            bound(clocks, &in[send], &out[receive]);
}

/* Each process is read on its own clock. A job's processes start together, so however wrong their wall clocks
 * are, few messages are ever held. False when messages cannot be paired for certain. */
static bool gather(struct clocks *clocks, const GPtrArray *paths, size_t processes)
{
    char error[EVLOG_ERROR_SIZE];
    evlog_reader *reader = evlog_open((const char *const *)paths->pdata, paths->len, NULL, error);
    if (!reader || evlog_process_count(reader) != processes) {
        evlog_close(reader);
        return false;
    }
    for (size_t i = 0; i < processes; i++)
        evlog_align(reader, i, 0, 0);
    struct pairing *pairing =
        pairing_create(reader, &(struct pairing_hooks){ on_pair, NULL, on_collective }, clocks);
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
    evlog_close(reader);
    return is_sure;
}

void alignment_apply(evlog_reader *reader, const GPtrArray *paths)
{
    size_t count = evlog_process_count(reader);
    struct clocks *clocks = clocks_create(count);
    g_autofree struct clock *fit = g_new0(struct clock, count);
    for (size_t i = 0; i < count; i++)
        fit[i].offset_ns =
            (double)(int64_t)(evlog_process(reader, i)->offset_ns - evlog_process(reader, 0)->offset_ns);
    if (gather(clocks, paths, count)) {
        double early_ns = clocks_solve(clocks, fit);
        double first_ns = INFINITY;
        for (size_t i = 0; i < count; i++)
            first_ns = fmin(first_ns, fit[i].offset_ns);
        for (size_t i = 0; i < count; i++)
            evlog_align(reader, i, (uint64_t)llround(fit[i].offset_ns - first_ns), fit[i].drift);
        if (early_ns > 0)
            complain(
                "no steady clocks fit these messages, so some seem to arrive up to %s before they are sent",
                units_ns((uint64_t)early_ns).text);
    }
    clocks_destroy(clocks);
}

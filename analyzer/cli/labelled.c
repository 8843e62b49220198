#include "cli/labelled.h"

#include "cli/passes.h"

enum {
    BATCH_SIZE = 2 * EVLOG_MIN_BATCH,
    /* How far past the window a label is still looked for. */
    LATE_NS = 200000000
};

static bool is_worth_a_pass(const struct model *model, const GPtrArray *paths)
{
    const GPtrArray *patterns = model->selection.threads;
    bool has_label = false;
    for (guint i = 0; patterns && i < patterns->len; i++)
        has_label |= strspn(patterns->pdata[i], "0123456789") < strlen(patterns->pdata[i]);
    return has_label && passes_can_repeat(paths);
}

bool labelled_find(struct model *model, const GPtrArray *paths)
{
    if (!is_worth_a_pass(model, paths))
        return true;
    evlog_reader *reader = passes_open(paths, &(struct evlog_options){ .from_ns = model->selection.from_ns });
    if (!reader)
        return false;
    g_autofree uint64_t *batch = g_malloc(BATCH_SIZE);
    model->labelled = g_hash_table_new(NULL, NULL);
    uint64_t now_ns = 0;
    for (size_t size = 0; now_ns - MIN(now_ns, LATE_NS) < model->selection.to_ns &&
                          (size = evlog_read(reader, batch, BATCH_SIZE));) {
        EVLOG_FOREACH (event, batch, size) {
            now_ns = event->time_ns;
            if (event->kind != EVT_KIND_thread_label)
                continue;
            const struct evlog_fields_thread_label *fields = EVLOG_FIELDS(event, thread_label);
            evlog_text text = evlog_text_of(event, fields->label);
            g_autofree char *label = g_strndup(text.data, text.size);
            if (model_selects_thread(model, fields->thread, label))
                g_hash_table_add(model->labelled, GSIZE_TO_POINTER(fields->thread));
        }
    }
    evlog_close(reader);
    return true;
}

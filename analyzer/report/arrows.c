#include "report/arrows.h"

#include "model/messages.h"
#include "results/units.h"

#include <inttypes.h>

enum {
    MAX_ARROWS = 6000
};

struct kept {
    uint64_t lot;
    struct message message;
};

/* Each message draws a lot, and those under the bar are kept: a stride would beat with a program's rounds. */
struct arrows {
    GArray *kept;
    uint64_t seen;
    uint64_t bar;
};

static void thin_out(struct arrows *arrows)
{
    guint count = 0;
    arrows->bar -= arrows->bar / 4;
    for (guint i = 0; i < arrows->kept->len; i++)
        if (g_array_index(arrows->kept, struct kept, i).lot <= arrows->bar)
            g_array_index(arrows->kept, struct kept, count++) = g_array_index(arrows->kept, struct kept, i);
    g_array_set_size(arrows->kept, count);
}

static void on_message(void *state, const struct model *model, const struct thread *receiver,
                       const struct message *message)
{
    (void)model;
    (void)receiver;
    struct arrows *arrows = state;
    if (message->send.lane.process == message->receive.lane.process && message->route.is_collective)
        return;
    uint64_t lot = ++arrows->seen * UINT64_C(0x9E3779B97F4A7C15);
    if (lot <= arrows->bar)
        g_array_append_vals(arrows->kept, &(struct kept){ lot, *message }, 1);
    if (arrows->kept->len > MAX_ARROWS)
        thin_out(arrows);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    (void)model;
    const struct arrows *arrows = state;
    if (arrows->kept->len < arrows->seen)
        results_note(out,
                     "arrows show %s of %s messages; --from and --to give all those of a shorter window.",
                     units_count(arrows->kept->len).text, units_count(arrows->seen).text);
}

static void release(void *state)
{
    g_array_unref(((struct arrows *)state)->kept);
}

static const struct analysis arrows_analysis = {
    .state_size = sizeof(struct arrows),
    .finish = finish,
    .release = release,
};

struct arrows *arrows_watch(struct model *model)
{
    if (model->processes->len < 2)
        return NULL;
    struct arrows *arrows = model_watch(model, &arrows_analysis, NULL);
    *arrows = (struct arrows){ g_array_new(false, false, sizeof(struct kept)), 0, UINT64_MAX };
    messages_watch(model, &(struct message_hooks){ .on_message = on_message }, arrows);
    return arrows;
}

/* Eden's sends belong to no capability, and its machines have only one. */
static struct place place_of_post(const struct post *post)
{
    return (struct place){ post->lane.process, post->lane.cap == EVT_NO_CAP ? 0 : post->lane.cap };
}

void arrows_write(struct json *json, const struct arrows *arrows)
{
    guint count = arrows ? arrows->kept->len : 0;
    struct page_arrow *drawn = g_new(struct page_arrow, count);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < count; i++) {
        const struct message *message = &g_array_index(arrows->kept, struct kept, i).message;
        struct amount size = units_bytes(MAX(message->send.size, message->receive.size));
        g_ptr_array_add(texts, message->route.is_collective
                                   ? g_strdup("the last to enter a collective")
                                   : g_strdup_printf("%s with tag %" PRIu64, size.text, message->route.tag));
        drawn[i] = (struct page_arrow){ place_of_post(&message->send), place_of_post(&message->receive),
                                        message->send.time_ns, message->receive.time_ns, texts->pdata[i] };
    }
    page_arrows(json, drawn, count);
    g_free(drawn);
}

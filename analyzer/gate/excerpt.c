#include "gate/excerpt.h"

enum {
    MAX_LINE_CHARACTERS = 240
};

static evlog_event *copy_of(const evlog_event *event)
{
    return g_memdup2(event, evlog_event_size(event));
}

void trail_keep(struct trail *trail)
{
    for (size_t i = 0; i < TRAIL_LENGTH; i++) {
        if (trail->events[i] == trail->copies[i])
            continue;
        g_free(trail->copies[i]);
        trail->events[i] = trail->copies[i] = copy_of(trail->events[i]);
    }
}

void trail_release(struct trail *trail)
{
    for (size_t i = 0; i < TRAIL_LENGTH; i++)
        g_free(trail->copies[i]);
}

struct excerpt excerpt_take(const struct trail *trail)
{
    struct excerpt excerpt = { g_ptr_array_new_with_free_func(g_free), 0 };
    for (uint64_t i = trail->count - MIN(trail->count, EXCERPT_BEFORE + 1); i < trail->count; i++) {
        excerpt.marked = excerpt.events->len;
        g_ptr_array_add(excerpt.events, copy_of(trail->events[i % TRAIL_LENGTH]));
    }
    return excerpt;
}

bool excerpt_extend(struct excerpt *excerpt, const evlog_event *event)
{
    if (excerpt->events->len <= excerpt->marked + EXCERPT_AFTER)
        g_ptr_array_add(excerpt->events, copy_of(event));
    return excerpt->events->len <= excerpt->marked + EXCERPT_AFTER;
}

void excerpt_release(struct excerpt *excerpt)
{
    if (excerpt->events)
        g_ptr_array_unref(excerpt->events);
    excerpt->events = NULL;
}

char *excerpt_line(const evlog_reader *reader, const evlog_event *event, char mark)
{
    g_autofree char *line = g_malloc(EVLOG_MAX_LINE);
    evlog_format_text(reader, event, line)[-1] = '\0';
    if (g_utf8_strlen(line, -1) > MAX_LINE_CHARACTERS)
        g_strlcpy(g_utf8_offset_to_pointer(line, MAX_LINE_CHARACTERS - 3), "...", 4);
    return g_strdup_printf("%c%s", mark, line);
}

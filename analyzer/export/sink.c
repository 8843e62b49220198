#include "export/sink.h"

#include "text.h"

struct sink sink_open(FILE *out, struct model *model)
{
    char *bytes = g_malloc(SINK_FLUSH_AT + SINK_ROOM);
    return (struct sink){ out, model, bytes, bytes };
}

void sink_flush(struct sink *sink)
{
    size_t size = (size_t)(sink->end - sink->bytes);
    if (fwrite(sink->bytes, 1, size, sink->out) != size)
        sink->model->stop = true;
    sink->end = sink->bytes;
}

void sink_close(struct sink *sink)
{
    sink_flush(sink);
    g_clear_pointer(&sink->bytes, g_free);
}

static const struct evlog_symbol *find_symbol(const void *reader, uint64_t id)
{
    return evlog_symbol(reader, id);
}

char *sink_field(char *out, const struct model *model, const evlog_event *event, uint32_t slot, bool json)
{
    struct text_context context = { find_symbol, model->reader, model->processes->len > 1 };
    return text_value(out, &context, evlog_type(model->reader, event->type)->fields[slot].type, event,
                      event->field[slot], json);
}

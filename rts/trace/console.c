#include "console.h"

#include "escape.h"
#include "names.h"
#include "record.h"
#include "text.h"

#include <errno.h>
#include <unistd.h>

static const struct type *builtin_types[EVT_KIND_LIMIT];
/* Under caps_shared_lock, which also keeps lines whole. Green threads have no room for these on their stacks.
 */
static uint64_t event_words[EVLOG_MAX_EVENT / 8];
static char line[EVLOG_MAX_LINE];

static _Thread_local pid_t thread_id __attribute__((tls_model("initial-exec")));

void console_reset_in_child(void)
{
    thread_id = 0;
}

bool console_prepare(void)
{
    for (int kind = 0; kind < EVT_KIND_LIMIT; kind++)
        if (schema_builtin[kind].name && !builtin_types[kind] &&
            !(builtin_types[kind] = schema_build(&schema_builtin[kind])))
            return false;
    return true;
}

static const struct evlog_symbol *symbol_of(const void *owner, uint64_t id)
{
    (void)owner;
    return names_symbol(id);
}

static const evlog_event *as_event(const struct type *type, const struct emission *emission)
{
    evlog_event *event = (evlog_event *)event_words;
    record_begin(event, type);
    size_t room = EVT_MAX_TEXT;
    for (uint32_t i = 0; i < emission->spec->field_count; i++) {
        if (EVT_FIELD_IS_TEXT(emission->spec->fields[i].type)) {
            evlog_text text = emission_cut(emission->values[i].text, &room);
            event->field[i] = record_add_text(event, text.data, text.size, text.cut);
        } else {
            event->field[i] = emission->values[i].u;
        }
    }
    return event;
}

void console_print(const struct session *session, const struct cap *cap, const struct emission *emission)
{
    static const struct text_context context = { .symbol = symbol_of };
    const struct type *type =
        emission->tag < EVT_KIND_LIMIT ? builtin_types[emission->tag] : names_declared(emission->tag)->built;
    int saved_errno = errno;
    os_await_stderr();
    lock_take(&caps_shared_lock);
    if (!thread_id)
        thread_id = gettid();
    char *out = line;
    if (session->options.with_time)
        out = stpcpy(
            escape_seconds(out, calibration_ns(&session->clock.calibration, clock_tick(&session->clock))),
            "  ");
    out = stpcpy(escape_decimal(stpcpy(out, "["), (uint64_t)thread_id), "] ");
    out = text_line(out, &context, type, (struct evlog_lane){ 0, cap->number }, as_event(type, emission));
    os_write_stderr(line, (size_t)(out - line));
    lock_give(&caps_shared_lock);
    errno = saved_errno;
}

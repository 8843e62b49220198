#include "debug.h"

#include "names.h"
#include "session.h"

#include <errno.h>
#include <strings.h>

enum {
    MAX_TOPICS = 64
};

static evt_topic topics[MAX_TOPICS] = { { "sched", "the scheduler, with its events" },
                                        { "gc", "the collector" } };
static _Atomic size_t topic_count = 2;
static struct lock registering;

static const evt_topic *find_topic(const char *name, size_t size)
{
    const evt_topic *topic = debug_next_topic(NULL);
    while (topic && (strlen(topic->name) != size || strncasecmp(topic->name, name, size) != 0))
        topic = debug_next_topic(topic);
    return topic;
}

uint64_t debug_find_topics(const char *name, size_t size)
{
    if (size == 3 && strncasecmp(name, "all", size) == 0)
        return UINT64_MAX;
    const evt_topic *topic = find_topic(name, size);
    return topic ? UINT64_C(1) << (topic - topics) : 0;
}

const evt_topic *debug_next_topic(const evt_topic *topic)
{
    topic = topic ? topic + 1 : topics;
    return topic < topics + topic_count ? topic : NULL;
}

const evt_topic *evt_debug_topic(const char *name, const char *description)
{
    /* Interning makes copies that last. */
    const struct evlog_symbol *kept = names_symbol(evt_intern(name, description, NULL, 0));
    if (!kept)
        return NULL;
    lock_take(&registering);
    const evt_topic *topic = find_topic(name, strlen(name));
    if (!topic && topic_count < MAX_TOPICS) {
        topics[topic_count] = (evt_topic){ kept->name.data, kept->owner.data };
        topic = &topics[topic_count++];
    }
    lock_give(&registering);
    if (!topic)
        os_warn("debug class '%s' is past the limit of %d", name, MAX_TOPICS);
    return topic;
}

bool evt_debug_enabled(const evt_topic *topic)
{
    return topic && EVT_ENABLED(debug_message) && (session_topics() >> (topic - topics) & 1);
}

void evt_debug_begin(evt_debug_line *line, evt_cap *cap, const evt_topic *topic)
{
    line->cap = cap ? cap : evt_cap_global();
    line->topic = evt_debug_enabled(topic) ? topic : NULL;
    line->size = 0;
}

__attribute__((format(printf, 2, 0))) static void append(evt_debug_line *line, const char *format,
                                                         va_list arguments)
{
    int saved_errno = errno;
    int size = line->topic && line->size < sizeof line->text
                   ? vsnprintf(line->text + line->size, sizeof line->text - line->size, format, arguments)
                   : 0;
    line->size += (size_t)MAX_OF(size, 0);
    errno = saved_errno;
}

void evt_debug_append(evt_debug_line *line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(line, format, arguments);
    va_end(arguments);
}

void evt_debug_end(evt_debug_line *line)
{
    if (!line->topic)
        return;
    if (line->size >= sizeof line->text) {
        line->size = sizeof line->text;
        memset(line->text + line->size - 3, '.', 3);
    }
    line->size -= line->size > 0 && line->text[line->size - 1] == '\n';
    EVT(line->cap, debug_message, .topic = evt_name(line->topic->name),
        .text = evt_bytes(line->text, line->size));
    line->topic = NULL;
}

void evt_debug(evt_cap *cap, const evt_topic *topic, const char *format, ...)
{
    evt_debug_line line;
    evt_debug_begin(&line, cap, topic);
    va_list arguments;
    va_start(arguments, format);
    append(&line, format, arguments);
    va_end(arguments);
    evt_debug_end(&line);
}

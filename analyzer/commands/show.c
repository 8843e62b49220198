#include "cli/reading.h"
#include "schema.h"
#include "words.h"

#include <regex.h>

enum {
    FLUSH_AT = 128 * 1024,
    TYPE_SPACE = 1 << 16
};

enum verdict {
    UNDECIDED,
    SHOWN,
    HIDDEN
};

struct show {
    struct model *model;
    bool json;
    GPtrArray *events; /* patterns, or NULL */
    uint32_t classes;
    bool has_pattern;
    regex_t pattern;
    uint8_t verdicts[TYPE_SPACE];
    char *end;
    char lines[FLUSH_AT + 2 * EVLOG_MAX_LINE];
};

static void flush(void *context)
{
    struct show *show = context;
    size_t size = (size_t)(show->end - show->lines);
    if (fwrite(show->lines, 1, size, stdout) != size || fflush(stdout) != 0)
        show->model->stop = true;
    show->end = show->lines;
}

static enum verdict judge(const struct show *show, const struct evlog_type *type)
{
    bool is_named = !show->events;
    for (guint i = 0; show->events && i < show->events->len; i++)
        is_named |= name_matches(show->events->pdata[i], type->name);
    return is_named && (type->class_bit & show->classes) ? SHOWN : HIDDEN;
}

/* The pattern applies to the text line, also when JSON is printed. */
static bool matches(struct show *show, const evlog_event *event)
{
    evlog_format_text(show->model->reader, event, show->end)[-1] = '\0';
    return regexec(&show->pattern, show->end, 0, NULL, 0) == 0;
}

static void print(struct show *show, const evlog_event *event)
{
    show->end = (show->json ? evlog_format_json : evlog_format_text)(show->model->reader, event, show->end);
    if (show->end - show->lines >= FLUSH_AT)
        flush(show);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct show *show = *(struct show **)state;
    if (show->verdicts[event->type] == UNDECIDED)
        show->verdicts[event->type] = (uint8_t)judge(show, evlog_type(model->reader, event->type));
    if (show->verdicts[event->type] == SHOWN && (!show->has_pattern || matches(show, event)))
        print(show, event);
}

/* Text shows where events are missing. JSON lines are events alone; stderr lists the gaps. */
static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    struct show *show = *(struct show **)state;
    if (event->kind == EVT_KIND_gap && model->in_window && !show->json)
        print(show, event);
}

static const struct analysis printer = {
    .state_size = sizeof(struct show *),
    .kinds = ANALYSIS_ALL_KINDS,
    .on_event = on_event,
    .on_context = on_context,
};

static bool parse_filters(struct show *show, const struct request *request)
{
    g_autoptr(GPtrArray) classes = option_list(request, "class");
    show->classes = classes ? 0 : UINT32_MAX;
    for (guint i = 0; classes && i < classes->len; i++) {
        uint32_t found = words_find_class(classes->pdata[i], strlen(classes->pdata[i]));
        char valid[WORDS_CLASSES_SIZE];
        if (!found)
            return !complain("there is no class '%s'; the classes are %s,meta", (char *)classes->pdata[i],
                             words_list_classes(UINT32_MAX, valid));
        show->classes |= found;
    }
    const char *pattern = option_text(request, "grep");
    int fault = pattern ? regcomp(&show->pattern, pattern, REG_EXTENDED | REG_NOSUB) : 0;
    char reason[128];
    if (fault && regerror(fault, &show->pattern, reason, sizeof reason))
        return !complain("--grep '%s': %s", pattern, reason);
    show->has_pattern = pattern != NULL;
    show->events = option_list(request, "event");
    return true;
}

/* A log may declare events of its own, so a slip shows only once it has been read. */
static bool events_exist(const struct show *show)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (int kind = 0; kind < EVT_KIND_LIMIT; kind++)
        if (schema_builtin[kind].name)
            g_ptr_array_add(names, (char *)schema_builtin[kind].name);
    for (size_t type = 0; type < show->model->type_limit; type++)
        g_ptr_array_add(names, (char *)evlog_type(show->model->reader, (uint16_t)type)->name);
    g_ptr_array_add(names, NULL);
    for (guint i = 0; show->events && i < show->events->len; i++) {
        const char *wanted = show->events->pdata[i];
        char **name = (char **)names->pdata;
        while (*name && !name_matches(wanted, *name))
            name++;
        const char *nearest = nearest_word(wanted, (const char *const *)names->pdata);
        if (!*name)
            return !complain("there is no event '%s'%s%s", wanted, nearest ? "; did you mean " : "",
                             nearest ? nearest : "");
    }
    return true;
}

static enum status run(struct request *request)
{
    g_autofree struct show *show = g_new0(struct show, 1);
    struct reading reading;
    enum status status = STATUS_USAGE;
    if (parse_filters(show, request) && reading_open(&reading, request)) {
        show->model = reading.model;
        show->json = request->json;
        show->end = show->lines;
        setvbuf(stdout, NULL, _IONBF, 0);
        *(struct show **)model_watch(reading.model, &printer, NULL) = show;
        reading.hides_progress = true;
        reading.on_batch = flush;
        reading.context = show;
        if (reading_run(&reading) && !events_exist(show))
            reading.failed = true;
        status = reading_close(&reading);
    }
    if (show->events)
        g_ptr_array_unref(show->events);
    if (show->has_pattern)
        regfree(&show->pattern);
    return status;
}

static const struct option_spec options[] = {
    { "event", 'e', "NAME,NAME", "only these events; a name may have * and ?" },
    { "class", 0, "CLASS,CLASS", "only events of these classes" },
    { "grep", 'g', "PATTERN", "only lines that match this extended regular expression" },
    { "follow", 'f', NULL, "keep printing while the program runs" },
    { NULL },
};

const struct command show_command = {
    .name = "show",
    .group = GROUP_LOOK,
    .summary = "print the events in time order, one a line",
    .example = "show --event 'gc_*' --cap 0 server.4242.evlog",
    .options = options,
    .run = run,
};

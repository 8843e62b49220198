/* What a log says about its run, and which events it holds. */
#include "analyses/stats.h"
#include "analyses/values.h"
#include "words.h"

struct info {
    GPtrArray *commands; /* by process */
};

static void start(void *state, struct model *model, const void *options)
{
    (void)options;
    struct info *info = state;
    info->commands = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(info->commands, (int)model->processes->len);
}

static void on_arguments(void *state, const struct model *model, const evlog_event *event)
{
    evlog_text text = evlog_text_of(event, EVLOG_FIELDS(event, program_args)->args);
    char *command = g_strnfill(text.size, ' ');
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i])
            command[i] = text.data[i];
    void **kept = &((struct info *)state)->commands->pdata[model_lane_of(model, event)->process->index];
    g_free(*kept);
    *kept = g_strchomp(command);
}

static char *describe_start(uint64_t wall_ns)
{
    g_autoptr(GDateTime) time =
        wall_ns ? g_date_time_new_from_unix_utc((gint64)(wall_ns / 1000000000)) : NULL;
    return time ? g_date_time_format(time, "%F %T UTC") : NULL;
}

static struct value value_filled(const char *string)
{
    return value_if(string && *string, value_string(string));
}

static const struct column process_columns[] = {
    { "process", "process", UNIT_ID },
    { "path", "log", UNIT_TEXT },
    { "format", "format", UNIT_TEXT },
    { "version", "version", UNIT_ID },
    { "program", "program", UNIT_TEXT },
    { "command", "command", UNIT_TEXT },
    { "runtime", "runtime", UNIT_TEXT },
    { "pid", "pid", UNIT_ID },
    { "started", "started", UNIT_TEXT },
    { "offset_ns", "offset", UNIT_NS },
    { "clock", "clock", UNIT_TEXT },
    { "buffers", "buffers", UNIT_TEXT },
    { NULL },
};

static void add_process(const struct info *info, const struct model *model, const struct process *process,
                        struct table *table)
{
    const struct evlog_process *facts = process->info;
    bool is_recorded = strcmp(facts->origin, "evtrace") == 0;
    g_autofree char *started = describe_start(facts->wall_ns ? facts->wall_ns + facts->born_ns : 0);
    TABLE_ADD(table, value_process(model, process), value_string(facts->path), value_string(facts->format),
              value_nonzero(facts->version), value_filled(facts->program),
              value_filled(info->commands->pdata[process->index]), value_name(process->version),
              value_nonzero(facts->pid), value_string(started),
              value_if(model->processes->len > 1, value_whole(facts->offset_ns + facts->born_ns)),
              value_if(is_recorded, value_filled(facts->clock)),
              value_if(is_recorded, value_filled(facts->buffers)));
}

static void report_processes(const struct info *info, const struct model *model, struct results *out)
{
    struct table *table = results_table(out, "processes", NULL, process_columns);
    bool is_exposed = false;
    for (guint i = 0; i < model->processes->len; i++) {
        const struct process *process = model->processes->pdata[i];
        add_process(info, model, process, table);
        is_exposed |= !process->is_ghc && strcmp(process->info->buffers, "anonymous") == 0;
    }
    /* One process reads better as a list. */
    table->is_quiet = table_rows(table) == 1;
    for (size_t column = 0; table->is_quiet && column < table->column_count; column++)
        results_fact(out,
                     (struct column){ NULL, process_columns[column].title, process_columns[column].unit },
                     table_cell(table, 0, column));
    if (is_exposed)
        results_note(out, "the buffers were anonymous memory (the log was a pipe, or no space could be "
                          "reserved beside it), "
                          "so a crash would lose the latest events.");
}

static void report_events(const struct model *model, struct results *out)
{
    static const struct column columns[] = {
        { "event", "event", UNIT_TEXT },
        { "class", "class", UNIT_TEXT },
        { "count", "count", UNIT_COUNT },
        { NULL },
    };
    struct table *table = results_table(out, "event_counts", "Events", columns);
    g_autoptr(GHashTable) rows = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t index = 0; index < model->type_limit; index++) {
        const struct evlog_type *type = evlog_type(model->reader, (uint16_t)index);
        if (model->type_counts[index] == 0)
            continue;
        /* One event may have several layouts. */
        if (!g_hash_table_contains(rows, type->name)) {
            g_hash_table_insert(rows, (char *)type->name, GSIZE_TO_POINTER(table_rows(table)));
            TABLE_ADD(table, value_string(type->name), value_string(words_class(type->class_bit)),
                      value_whole(0));
        }
        size_t row = GPOINTER_TO_SIZE(g_hash_table_lookup(rows, type->name));
        g_array_index(table->cells, struct value, row * table->column_count + 2).whole +=
            (int64_t)model->type_counts[index];
    }
    table_sort(table, 0, 0);
    table_sort(table, 2, 0);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    char classes[WORDS_CLASSES_SIZE];
    g_autoptr(GPtrArray) caps = model_caps(model);
    results_heading(out, "Log");
    report_processes(state, model, out);
    results_fact(out, (struct column){ "classes", "classes", UNIT_TEXT },
                 value_string(words_list_classes(model->classes, classes)));
    results_fact(out, (struct column){ "caps", "capabilities", UNIT_COUNT }, value_whole(caps->len));
    results_fact(out, (struct column){ "from_ns", model->begin_ns ? "from" : NULL, UNIT_TIME },
                 value_whole(model->begin_ns));
    results_fact(out, (struct column){ "to_ns", NULL, UNIT_TIME }, value_whole(model->end_ns));
    results_fact(out, (struct column){ NULL, "length", UNIT_NS },
                 value_whole(model->end_ns - model->begin_ns));
    results_fact(out, (struct column){ "events", "events", UNIT_COUNT }, value_whole(model->event_count));
    report_events(model, out);
}

static void release(void *state)
{
    g_ptr_array_unref(((struct info *)state)->commands);
}

const struct analysis info_analysis = {
    .state_size = sizeof(struct info),
    .start = start,
    .kinds = ANALYSIS_KINDS(EVT_KIND_program_args),
    .on_event = on_arguments,
    .on_context = on_arguments,
    .finish = finish,
    .release = release,
};

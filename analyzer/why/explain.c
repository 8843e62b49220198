#include "why/explain.h"

#include "results/units.h"
#include "words.h"

struct telling {
    const struct model *model;
    const struct delay *delay;
    GHashTable *labels; /* of the threads that are mentioned */
    struct results *out;
};

struct rows {
    const struct tally_row *rows;
    size_t count;
    size_t shown;
};

static const char *doing_word(uint64_t doing)
{
    static const char *const words[DOING_WAIT] = { "unknown", "runnable", "running",
                                                   "gc",      "gc_sync",  "transit" };
    return doing < DOING_WAIT ? words[doing] : words_reason(doing - DOING_WAIT);
}

static const char *doing_phrase(uint64_t doing)
{
    static const char *const phrases[DOING_WAIT] = {
        "start-up, exit or not known", "waiting for a capability",     "running", "stopped for GC",
        "waiting for GC to start",     "awaiting a message in transit"
    };
    return doing < DOING_WAIT ? phrases[doing] : words_reason_phrase(doing - DOING_WAIT);
}

static const struct name *name_at(const struct model *model, uint64_t number)
{
    return number ? model->names->pdata[number - 1] : NULL;
}

static struct value span_value(const struct telling *telling, uint64_t span)
{
    return span ? value_text(name_at(telling->model, span)->text) : value_absent();
}

static char *describe(const struct telling *telling, uint64_t thread)
{
    return model_describe_thread(telling->model, thread,
                                 g_hash_table_lookup(telling->labels, GSIZE_TO_POINTER(thread)));
}

static struct value id_value(const struct telling *telling, uint64_t thread)
{
    return value_if(thread, value_whole(model_local_id(telling->model, thread)));
}

static struct value share_of(const struct telling *telling, uint64_t ns)
{
    return value_ratio(ns, telling->delay->length_ns);
}

static void mention(GHashTable *labels, uint64_t thread)
{
    g_hash_table_insert(labels, GSIZE_TO_POINTER(thread), NULL);
}

static struct rows take_rows(struct tally *tally, size_t top, GHashTable *labels)
{
    struct rows rows = { 0 };
    rows.rows = tally_settle(tally, &rows.count);
    rows.shown = MIN(rows.count, top);
    for (size_t i = 0; i < rows.shown; i++)
        mention(labels, rows.rows[i].thread);
    return rows;
}

static void find_labels(const struct telling *telling, struct spool *labels)
{
    for (struct spooled each; spool_take_back(labels, &each);)
        if (g_hash_table_contains(telling->labels, GSIZE_TO_POINTER(each.thread)))
            g_hash_table_insert(telling->labels, GSIZE_TO_POINTER(each.thread),
                                (void *)name_at(telling->model, each.extra[TRAIL_SPAN]));
}

static void tell_subject(const struct telling *telling, const struct question *question,
                         const struct rows *spent)
{
    const struct delay *delay = telling->delay;
    struct results *out = telling->out;
    g_autofree char *thread = delay->thread ? describe(telling, delay->thread) : NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    if (delay->is_run)
        g_string_append(text, "The run took");
    else if (delay->span)
        g_string_printf(text, "Span \"%s\"%s%s took", delay->span->text.data, thread ? " of " : "",
                        thread ? thread : "");
    else
        g_string_printf(text, "%s lived for", thread);
    g_string_append_printf(text, " %s%s", delay->is_cut ? "at least " : "", units_ns(delay->length_ns).text);
    if (!delay->is_run)
        g_string_append_printf(text, " from %s", units_moment(delay->begin_ns).text);
    if (question->candidates > 1 && question->rank == 1)
        g_string_append_printf(text, ", the longest of %s", units_count(question->candidates).text);
    else if (question->candidates > 1)
        g_string_append_printf(text, ", number %s of %s by length", units_count(question->rank).text,
                               units_count(question->candidates).text);
    g_string_append_c(text, '.');
    const struct tally_row *most = spent->rows;
    while (most < spent->rows + spent->shown && most->doing == DOING_UNKNOWN)
        most++;
    if (most < spent->rows + spent->shown) {
        g_autofree char *who = describe(telling, most->thread);
        g_string_append_printf(text, " The largest %spart of its critical path, %s (%s), is %s %s",
                               most > spent->rows ? "known " : "", units_ns(most->ns).text,
                               units_format(UNIT_SHARE, share_of(telling, most->ns)).text, who,
                               doing_phrase(most->doing));
        if (most->detail)
            g_string_append_printf(text, " inside span \"%s\"",
                                   name_at(telling->model, most->detail)->text.data);
        g_string_append_c(text, '.');
    }
    results_paragraph(out, "%s", text->str);
    results_fact(out, (struct column){ "subject", NULL, UNIT_TEXT },
                 value_string(delay->is_run ? "run"
                              : delay->span ? "span"
                                            : "thread"));
    results_fact(out, (struct column){ "name", NULL, UNIT_TEXT },
                 delay->span ? value_text(delay->span->text) : value_absent());
    results_fact(out, (struct column){ "thread", NULL, UNIT_TEXT }, value_string(thread));
    results_fact(out, (struct column){ "thread_id", NULL, UNIT_ID }, id_value(telling, delay->thread));
    results_fact(out, (struct column){ "begin_ns", NULL, UNIT_TIME }, value_whole(delay->begin_ns));
    results_fact(out, (struct column){ "duration_ns", NULL, UNIT_NS }, value_whole(delay->length_ns));
    results_fact(out, (struct column){ "cut", NULL, UNIT_FLAG }, value_whole(delay->is_cut));
}

static void tell_limits(const struct telling *telling, struct depth deepest)
{
    struct results *out = telling->out;
    uint64_t work_ns = telling->model->totals.activity_ns[ACTIVITY_RUNNING];
    uint64_t elapsed_ns = telling->delay->length_ns;
    uint64_t shortest_ns = MIN(deepest.elapsed_ns, elapsed_ns);
    if (work_ns == 0)
        return;
    results_heading(out, "Limits");
    results_fact(out, (struct column){ "work_ns", "work: all running time", UNIT_NS }, value_whole(work_ns));
    results_fact(out, (struct column){ "span_ns", "span: its longest dependent chain", UNIT_NS },
                 value_whole(deepest.work_ns));
    results_fact(out, (struct column){ "best_speedup", "best speed-up over one capability", UNIT_RATIO },
                 value_ratio(work_ns, deepest.work_ns));
    results_fact(out, (struct column){ "parallelism", "parallelism in this run", UNIT_RATIO },
                 value_ratio(work_ns, elapsed_ns));
    results_fact(out, (struct column){ "shortest_ns", "shortest run, with GC, sleep and I/O", UNIT_NS },
                 value_whole(shortest_ns));
    results_fact(out, (struct column){ "further_speedup", "best speed-up over this run", UNIT_RATIO },
                 value_ratio(elapsed_ns, shortest_ns));
}

static void tell_parts(const struct telling *telling, const struct path *path)
{
    static const struct column columns[] = { { "part", NULL, UNIT_TEXT },
                                             { "phrase", "", UNIT_TEXT },
                                             { "time_ns", "time", UNIT_NS },
                                             { "share", "share", UNIT_SHARE },
                                             { NULL } };
    struct table *table = results_table(
        telling->out, "parts", telling->delay->is_run ? "Parts of the critical path" : "Parts", columns);
    for (uint64_t doing = 0; doing < DOING_LIMIT; doing++)
        if (path->parts_ns[doing] > 0)
            TABLE_ADD(table, value_string(doing_word(doing)), value_string(doing_phrase(doing)),
                      value_whole(path->parts_ns[doing]), share_of(telling, path->parts_ns[doing]));
    table_sort(table, 2, 0);
}

static void tell_waits(const struct telling *telling, const struct rows *waits)
{
    static const struct column columns[] = { { "thread", "thread", UNIT_TEXT },
                                             { "thread_id", "id", UNIT_ID },
                                             { "reason", "on", UNIT_TEXT },
                                             { "object", "object", UNIT_TEXT },
                                             { "time_ns", "time", UNIT_NS },
                                             { "share", "share", UNIT_SHARE },
                                             { NULL } };
    struct table *table = results_table(telling->out, "waited_for", "Waited for", columns);
    for (const struct tally_row *row = waits->rows; row < waits->rows + waits->shown; row++) {
        g_autofree char *thread = describe(telling, row->thread);
        g_autofree char *object = row->detail ? model_describe_object(telling->model, row->detail) : NULL;
        TABLE_ADD(table, value_string(thread), id_value(telling, row->thread),
                  value_string(doing_word(row->doing)), value_string(object), value_whole(row->ns),
                  share_of(telling, row->ns));
    }
    table->rows_left_out = waits->count - waits->shown;
}

static void tell_path(const struct telling *telling, const struct rows *spent)
{
    static const struct column columns[] = {
        { "thread", "thread", UNIT_TEXT }, { "thread_id", "id", UNIT_ID },
        { "span", "in span", UNIT_TEXT },  { "part", NULL, UNIT_TEXT },
        { "phrase", "was", UNIT_TEXT },    { "time_ns", "time", UNIT_NS },
        { "share", "share", UNIT_SHARE },  { NULL }
    };
    struct table *table = results_table(telling->out, "path", "Critical path", columns);
    uint64_t rest_ns = telling->delay->length_ns;
    for (const struct tally_row *row = spent->rows; row < spent->rows + spent->shown; row++) {
        g_autofree char *thread = describe(telling, row->thread);
        TABLE_ADD(table, value_string(thread), id_value(telling, row->thread),
                  span_value(telling, row->detail), value_string(doing_word(row->doing)),
                  value_string(doing_phrase(row->doing)), value_whole(row->ns), share_of(telling, row->ns));
        rest_ns -= row->ns;
    }
    if (rest_ns > 0)
        TABLE_ADD(table, value_absent(), value_absent(), value_absent(), value_string("rest"),
                  value_string("all the rest"), value_whole(rest_ns), share_of(telling, rest_ns));
}

static int compare_steps(const void *left, const void *right)
{
    uint64_t a = ((const struct step *)left)->begin_ns;
    uint64_t b = ((const struct step *)right)->begin_ns;
    return (a > b) - (a < b);
}

static void tell_steps(const struct telling *telling, struct top *steps)
{
    static const struct column columns[] = {
        { "begin_ns", "from", UNIT_TIME }, { "time_ns", "time", UNIT_NS },
        { "thread", "thread", UNIT_TEXT }, { "thread_id", "id", UNIT_ID },
        { "span", "in span", UNIT_TEXT },  { "mostly", NULL, UNIT_TEXT },
        { "phrase", "mostly", UNIT_TEXT }, { NULL }
    };
    struct table *table =
        results_table(telling->out, "steps",
                      steps->seen > steps->items->len ? "Its longest steps, in order" : "Its steps", columns);
    g_array_sort(steps->items, compare_steps);
    for (guint i = 0; i < steps->items->len; i++) {
        const struct step *step = &g_array_index(steps->items, struct step, i);
        g_autofree char *thread = describe(telling, step->thread);
        TABLE_ADD(table, value_whole(step->begin_ns), value_whole(step->length_ns), value_string(thread),
                  id_value(telling, step->thread), span_value(telling, step->span),
                  value_string(doing_word(step->mostly)), value_string(doing_phrase(step->mostly)));
    }
    table->rows_left_out = steps->seen - steps->items->len;
}

void explain(const struct model *model, const struct trail *trail, const struct question *question,
             struct results *out)
{
    const struct delay *delay = question->delay;
    g_autoptr(GHashTable) labels = g_hash_table_new(NULL, NULL);
    struct telling telling = { model, delay, labels, out };
    struct path path;
    path_walk(&path, model, trail_records(trail), delay, question->top);
    struct rows waits = take_rows(path.waits, question->top, labels);
    struct rows spent = take_rows(path.spent, question->top, labels);
    for (guint i = 0; i < path.steps.items->len; i++)
        mention(labels, g_array_index(path.steps.items, struct step, i).thread);
    mention(labels, delay->thread);
    find_labels(&telling, trail_labels(trail));

    tell_subject(&telling, question, &spent);
    results_fact(out, (struct column){ "crossings", NULL, UNIT_COUNT }, value_whole(path.crossings));
    if (delay->is_run)
        tell_limits(&telling, trail_deepest(trail));
    if (delay->is_run && trail_submitted(trail) > model->processes->len)
        results_note(
            out,
            "%s threads have no creator, so the log does not say what they depend on. The limits take them "
            "as independent, and the path goes from each to the one that had its capability before it.",
            units_count(trail_submitted(trail)).text);
    tell_parts(&telling, &path);
    tell_waits(&telling, &waits);
    tell_path(&telling, &spent);
    tell_steps(&telling, &path.steps);
    path_release(&path);
}

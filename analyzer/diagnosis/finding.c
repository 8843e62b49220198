/* Building and describing findings. */
#include "diagnosis/rule.h"

#include "render/shell.h"

enum {
    WORST_SLICES = 4
};

struct top suspects_make(void)
{
    return top_make(sizeof(struct suspect), THREADS_NAMED, NULL);
}

void suspects_offer(struct top *suspects, const struct thread *thread, uint64_t weight)
{
    if (weight > 0 && thread->id && top_wants(suspects, weight))
        top_add(suspects, &(struct suspect){ weight, thread->id, thread->label });
}

void finding_name_threads(struct finding *finding, const struct model *model, struct top *suspects)
{
    top_settle(suspects);
    const struct suspect *each = (const struct suspect *)(void *)suspects->items->data;
    guint named = 0;
    /* One with a twentieth of the first's weight is a bystander. */
    for (; named < suspects->items->len && each[named].weight >= each[0].weight / 20; named++)
        g_ptr_array_add(finding->threads, model_describe_thread(model, each[named].id, each[named].label));
    finding->more_threads = named == THREADS_NAMED ? suspects->seen - named : 0;
}

void inquest_note(const struct inquest *inquest, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(inquest->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

/* Outwards to round times, which are easier to read in a command. */
static void set_window(struct finding *finding, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t unit_ns = 1;
    while (unit_ns <= (to_ns - from_ns) / 200)
        unit_ns *= 10;
    finding->from_ns = from_ns / unit_ns * unit_ns;
    finding->to_ns = MAX((to_ns + unit_ns - 1) / unit_ns * unit_ns, finding->from_ns + 1);
}

/* A window leaves out its last moment, so it may have to reach just past the log's end. */
void finding_frame(struct finding *finding, const struct model *model, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t margin_ns = (to_ns - from_ns) / 10;
    from_ns = MAX(model->begin_ns, from_ns - MIN(from_ns, margin_ns));
    set_window(finding, from_ns, MAX(from_ns, MIN(model->end_ns + 1, to_ns + margin_ns)));
}

static size_t worst_slice(const struct loss *loss)
{
    size_t worst = 0;
    double worst_ns = 0;
    for (size_t first = 0; first + WORST_SLICES <= SLICES; first++) {
        double ns = 0;
        for (size_t slice = first; slice < first + WORST_SLICES; slice++)
            ns += loss->ns[slice];
        worst = ns > worst_ns ? first : worst;
        worst_ns = MAX(worst_ns, ns);
    }
    return worst;
}

static void clear_wait(void *item)
{
    struct stuck *wait = item;
    g_free(wait->thread);
    g_free(wait->object);
    g_free(wait->holder);
    g_free(wait->site);
}

struct finding *finding_add(struct inquest *inquest, const char *kind, const struct loss *loss)
{
    struct finding *finding = g_new(struct finding, 1);
    *finding = (struct finding){ .kind = kind,
                                 .lost_ns = loss ? MIN(loss_total_ns(loss), inquest->elapsed_ns) : 0,
                                 .evidence = g_array_new(false, false, sizeof(struct figure)),
                                 .threads = g_ptr_array_new_with_free_func(g_free),
                                 .objects = g_ptr_array_new_with_free_func(g_free),
                                 .waits = g_array_new(false, false, sizeof(struct stuck)),
                                 .command = "timeline" };
    g_array_set_clear_func(finding->waits, clear_wait);
    size_t first = loss ? worst_slice(loss) : 0;
    set_window(finding, model_column_ns(inquest->model, first, SLICES),
               model_column_ns(inquest->model, loss ? first + WORST_SLICES : SLICES, SLICES));
    g_ptr_array_add(inquest->findings, finding);
    return finding;
}

void finding_free(void *item)
{
    struct finding *finding = item;
    g_free(finding->sentence);
    g_free(finding->advice);
    g_array_unref(finding->evidence);
    g_ptr_array_unref(finding->threads);
    g_ptr_array_unref(finding->objects);
    g_array_unref(finding->waits);
    g_free(finding);
}

void finding_figure(struct finding *finding, const char *key, const char *title, enum unit unit,
                    struct value value)
{
    if (value.kind != VALUE_ABSENT)
        g_array_append_vals(finding->evidence, &(struct figure){ { key, title, unit }, value }, 1);
}

char *finding_describe_wait(const struct stuck *wait)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s waits", wait->thread);
    if (wait->site)
        g_string_append_printf(text, " in %s", wait->site);
    if (wait->object)
        g_string_append_printf(text, " for %s %s", wait->reason, wait->object);
    else if (wait->holder)
        g_string_append_printf(text, " for %s (%s)", wait->holder, wait->reason);
    else
        g_string_append_printf(text, " (%s)", wait->reason);
    if (wait->object && wait->holder)
        g_string_append_printf(text, ", held by %s", wait->holder);
    return g_string_free(text, false);
}

char *finding_command(const struct finding *finding, const char *logs)
{
    GString *line = g_string_new(NULL);
    g_string_printf(line, "evtrace %s", finding->command);
    if (finding->span) {
        g_string_append(line, " --span");
        shell_add_word(line, finding->span);
    }
    g_string_append_printf(line, " --from %s --to %s", units_moment(finding->from_ns).text,
                           units_moment(finding->to_ns).text);
    g_string_append_printf(line, " %s", logs);
    return g_string_free(line, false);
}

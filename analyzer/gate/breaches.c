#include "gate/breaches.h"

#include "render/terminal.h"
#include "results/units.h"

enum {
    MAX_SUSPICIONS = 256
};

static void release_breach(struct breach *breach)
{
    g_free(breach->message);
    excerpt_release(&breach->excerpt);
}

static struct tally *tally_of(struct breaches *breaches, const struct breach *breach)
{
    return &breaches->tallies[breach->invariant][breach->is_note];
}

static void confirm(struct breaches *breaches, struct breach *breach)
{
    struct tally *tally = tally_of(breaches, breach);
    if (tally->count < BREACH_EXAMPLES)
        tally->examples[tally->count] = *breach;
    else
        release_breach(breach);
    tally->count++;
}

static guint suspicion_count(const struct breaches *breaches)
{
    return breaches->suspicions ? breaches->suspicions->len : 0;
}

static struct breach *suspicion(const struct breaches *breaches, guint index)
{
    return &g_array_index(breaches->suspicions, struct breach, index);
}

static void confirm_suspicion(struct breaches *breaches, guint index)
{
    confirm(breaches, suspicion(breaches, index));
    g_array_remove_index(breaches->suspicions, index);
}

void breaches_follow(struct breaches *breaches, const evlog_event *event)
{
    for (guint i = suspicion_count(breaches), at = 0; i > 0; i--)
        if (suspicion(breaches, at)->deadline_ns < event->time_ns)
            confirm_suspicion(breaches, at);
        else if (suspicion(breaches, at++)->excerpt.events)
            excerpt_extend(&suspicion(breaches, at - 1)->excerpt, event);
    breaches->is_busy = suspicion_count(breaches) > 0;
    for (int i = 0; i < 2 * INVARIANT_LIMIT; i++) {
        struct tally *tally = &breaches->tallies[i / 2][i % 2];
        for (uint64_t k = 0; k < MIN(tally->count, BREACH_EXAMPLES); k++)
            breaches->is_busy |= excerpt_extend(&tally->examples[k].excerpt, event);
    }
}

void breaches_add(struct breaches *breaches, const struct model *model, struct breach breach,
                  const struct thread *thread, const char *format, ...)
{
    struct tally *tally = tally_of(breaches, &breach);
    if (breaches->is_muted)
        return;
    if (tally->count >= BREACH_EXAMPLES && breach.deadline_ns == 0) {
        tally->count++;
        return;
    }
    breach.time_ns = model->now_ns;
    if (tally->count < BREACH_EXAMPLES) {
        va_list arguments;
        va_start(arguments, format);
        g_autofree char *words = g_strdup_vprintf(format, arguments);
        va_end(arguments);
        g_autofree char *who = !thread      ? NULL
                               : thread->id ? model_describe_thread(model, thread->id, NULL)
                                            : model_describe_lane(model, thread->lane);
        breach.message = !thread         ? g_steal_pointer(&words)
                         : thread->label ? g_strdup_printf("%s (%s) %s", who, thread->label->text.data, words)
                                         : g_strdup_printf("%s %s", who, words);
        breach.excerpt = excerpt_take(&breaches->trail);
    }
    breaches->is_busy = true;
    if (breach.deadline_ns == 0) {
        confirm(breaches, &breach);
        return;
    }
    if (!breaches->suspicions)
        breaches->suspicions = g_array_new(false, false, sizeof breach);
    if (breaches->suspicions->len == MAX_SUSPICIONS)
        confirm_suspicion(breaches, 0);
    g_array_append_val(breaches->suspicions, breach);
}

void breaches_excuse(struct breaches *breaches, enum invariant invariant, uint64_t key,
                     const struct lane *unless)
{
    for (guint i = suspicion_count(breaches); i-- > 0;) {
        struct breach *breach = suspicion(breaches, i);
        if (breach->invariant != invariant || breach->key != key || (unless && breach->lane == unless))
            continue;
        release_breach(breach);
        g_array_remove_index(breaches->suspicions, i);
    }
}

static char *describe(const struct breach *breach)
{
    return g_strdup_printf("at %s, %s", units_moment(breach->time_ns).text, breach->message);
}

static void report_tally(const struct tally *tally, const evlog_reader *reader, struct check *check)
{
    g_autofree char *first = describe(&tally->examples[0]);
    check->message = tally->count == 1
                         ? g_steal_pointer(&first)
                         : g_strdup_printf("%s (the first of %s)", first, units_count(tally->count).text);
    check->value = value_whole(tally->count);
    check->time = value_whole(tally->examples[0].time_ns);
    for (uint64_t i = 0; check->outcome == OUTCOME_FAIL && i < MIN(tally->count, BREACH_EXAMPLES); i++) {
        g_autofree char *words = describe(&tally->examples[i]);
        if (i > 0)
            g_ptr_array_add(check->details, terminal_escape_string(words, 0));
        const struct excerpt *excerpt = &tally->examples[i].excerpt;
        for (guint k = 0; k < excerpt->events->len; k++)
            g_ptr_array_add(check->details, excerpt_line(reader, excerpt->events->pdata[k],
                                                         k == excerpt->marked ? '>' : ' '));
    }
}

void breaches_report(struct breaches *breaches, const evlog_reader *reader, uint64_t doubtful_ns,
                     struct verdict *verdict)
{
#define INVARIANT_WORDS(NAME, name, holds) { name, holds },
    static const char *const words[][2] = { INVARIANTS(INVARIANT_WORDS) };
    while (suspicion_count(breaches) > 0)
        confirm_suspicion(breaches, 0);
    for (int invariant = 0; invariant < INVARIANT_LIMIT; invariant++) {
        const struct tally *faults = &breaches->tallies[invariant][false];
        const struct tally *notes = &breaches->tallies[invariant][true];
        enum outcome outcome = faults->count == 0 ? notes->count ? OUTCOME_NOTE : OUTCOME_PASS
                               : faults->examples[0].time_ns < doubtful_ns ? OUTCOME_FAIL
                                                                           : OUTCOME_UNSURE;
        struct check *check = verdict_add(verdict, words[invariant][0], outcome, NULL);
        check->is_quiet = outcome == OUTCOME_PASS;
        if (outcome == OUTCOME_PASS)
            check->message = g_strdup(words[invariant][1]);
        else
            report_tally(faults->count ? faults : notes, reader, check);
    }
}

void breaches_release(struct breaches *breaches)
{
    while (suspicion_count(breaches) > 0)
        confirm_suspicion(breaches, 0);
    for (int i = 0; i < 2 * INVARIANT_LIMIT; i++)
        for (int k = 0; k < BREACH_EXAMPLES; k++)
            release_breach(&breaches->tallies[i / 2][i % 2].examples[k]);
    if (breaches->suspicions)
        g_array_unref(breaches->suspicions);
    trail_release(&breaches->trail);
}

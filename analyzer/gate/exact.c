#include "gate/exact.h"

#include "cli/command.h"
#include "cli/prefetch.h"
#include "gate/excerpt.h"
#include "results/units.h"

enum {
    TYPE_SPACE = 1 << 16,
    MAX_MOMENT = 1 << 16
};

struct side {
    evlog_reader *reader;
    struct prefetch *prefetch;
    const evlog_event *next;
    const char *end;
    struct trail trail;
};

static bool differs_between_runs(const evlog_event *event)
{
    switch (event->kind) {
    case EVT_KIND_runtime_version ... EVT_KIND_process_parent:
    case EVT_KIND_trace_stall:
    case EVT_KIND_task_create:
    case EVT_KIND_task_delete:
        return true;
    default:
        return event->flags & EVLOG_NOT_EVENT;
    }
}

static void stop_reading(struct side *side)
{
    if (side->prefetch)
        prefetch_stop(side->prefetch);
    side->prefetch = NULL;
}

static const evlog_event *take(struct side *side)
{
    for (;;) {
        while ((const char *)side->next >= side->end) {
            trail_keep(&side->trail);
            const struct batch *batch = side->prefetch ? prefetch_next(side->prefetch) : NULL;
            if (!batch) {
                stop_reading(side);
                return NULL;
            }
            side->next = (const evlog_event *)batch->bytes;
            side->end = (const char *)batch->bytes + batch->size;
        }
        const evlog_event *event = side->next;
        side->next = evlog_event_after(event);
        if (G_LIKELY(!differs_between_runs(event))) {
            trail_add(&side->trail, event);

            return event;
        }
    }
}

static bool texts_equal(evlog_text a, evlog_text b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static bool is_address(uint64_t object)
{
    return (object & ((UINT64_C(1) << EVLOG_PROCESS_SHIFT) - 1)) >> 32 != 0;
}

/* Symbols are numbered by each log, and addresses move from run to run. */
static bool fields_equal(const struct side sides[2], const evlog_event *events[2], enum evt_field_type type,
                         uint32_t slot)
{
    uint64_t a = events[0]->field[slot];
    uint64_t b = events[1]->field[slot];
    if (EVT_FIELD_IS_TEXT(type))
        return texts_equal(evlog_text_of(events[0], a), evlog_text_of(events[1], b));
    if (type != EVT_FIELD_symbol)
        return a == b || type == EVT_FIELD_address ||
               (type == EVT_FIELD_object && is_address(a) && is_address(b));
    const struct evlog_symbol *first = evlog_symbol(sides[0].reader, a);
    const struct evlog_symbol *second = evlog_symbol(sides[1].reader, b);
    if (!first || !second)
        return !first && !second && a == b;
    /* The text form gives only the name. */
    return texts_equal(first->name, second->name) &&
           (first->owner.size == 0 || second->owner.size == 0 || texts_equal(first->owner, second->owner));
}

/* For events whose types the two logs lay out differently, as a text log and a binary one may. */
static bool lines_equal(const struct side sides[2], const evlog_event *events[2], char *lines)
{
    const char *rests[2];
    for (size_t i = 0; i < 2; i++) {
        *evlog_format_json(sides[i].reader, events[i], lines + i * EVLOG_MAX_LINE) = '\0';
        rests[i] = strchr(lines + i * EVLOG_MAX_LINE, ',');
    }
    return strcmp(rests[0], rests[1]) == 0;
}

static bool layouts_equal(const struct evlog_type *a, const struct evlog_type *b)
{
    bool equal = strcmp(a->name, b->name) == 0 && a->field_count == b->field_count;
    for (uint32_t i = 0; equal && i < a->field_count; i++)
        equal = a->fields[i].type == b->fields[i].type && strcmp(a->fields[i].name, b->fields[i].name) == 0;
    return equal;
}

struct matcher {
    struct side sides[2];
    bool ignores_times;
    struct {
        const struct evlog_type *layout; /* once a type of the second log is known to share it */
        uint16_t partner;
    } types[TYPE_SPACE];
    uint32_t lane_partners[TYPE_SPACE]; /* plus 1 */
    char lines[2 * EVLOG_MAX_LINE];
};

static bool lanes_equal(struct matcher *matcher, const evlog_event *events[2])
{
    if (G_LIKELY(matcher->lane_partners[events[0]->lane] == events[1]->lane + 1U))
        return true;
    struct evlog_lane a = evlog_lane(matcher->sides[0].reader, events[0]->lane);
    struct evlog_lane b = evlog_lane(matcher->sides[1].reader, events[1]->lane);
    if (a.cap != b.cap || a.process != b.process)
        return false;
    matcher->lane_partners[events[0]->lane] = events[1]->lane + 1U;
    return true;
}

static bool events_equal(struct matcher *matcher, const evlog_event *events[2])
{
    if ((events[0]->time_ns != events[1]->time_ns && !matcher->ignores_times) ||
        !lanes_equal(matcher, events))
        return false;
    __auto_type known = &matcher->types[events[0]->type];
    if (G_UNLIKELY(!known->layout || known->partner != events[1]->type)) {
        const struct evlog_type *layout = evlog_type(matcher->sides[0].reader, events[0]->type);
        if (!layouts_equal(layout, evlog_type(matcher->sides[1].reader, events[1]->type)))
            return lines_equal(matcher->sides, events, matcher->lines);
        known->layout = layout;
        known->partner = events[1]->type;
    }
    for (uint32_t slot = 0; slot < known->layout->field_count; slot++)
        if (!fields_equal(matcher->sides, events, known->layout->fields[slot].type, slot))
            return false;
    return true;
}

static int compare_lanes(const void *left, const void *right, void *reader)
{
    struct evlog_lane a = evlog_lane(reader, (*(const evlog_event *const *)left)->lane);
    struct evlog_lane b = evlog_lane(reader, (*(const evlog_event *const *)right)->lane);
    return a.process != b.process ? a.process - b.process : a.cap - b.cap;
}

/* Copies of `*event` and the rest of its moment, lane by lane. `*event` becomes the one after them. */
static GPtrArray *take_moment(struct side *side, const evlog_event **event, struct excerpt *excerpt)
{
    GPtrArray *moment = g_ptr_array_new_with_free_func(g_free);
    uint64_t time_ns = (*event)->time_ns;
    while (*event && (*event)->time_ns == time_ns && moment->len < MAX_MOMENT) {
        g_ptr_array_add(moment, g_memdup2(*event, evlog_event_size(*event)));
        if ((*event = take(side)))
            excerpt_extend(excerpt, *event);
    }
    g_ptr_array_sort_with_data(moment, compare_lanes, side->reader);
    return moment;
}

/* How capabilities interleave within one moment depends on how the log was stored, so it is no difference. */
static bool moments_equal(struct matcher *matcher, const evlog_event *events[2], struct excerpt excerpts[2])
{
    if (!events[0] || !events[1] || events[0]->time_ns != events[1]->time_ns || lanes_equal(matcher, events))
        return false;
    g_autoptr(GPtrArray) golden = take_moment(&matcher->sides[0], &events[0], &excerpts[0]);
    g_autoptr(GPtrArray) fresh = take_moment(&matcher->sides[1], &events[1], &excerpts[1]);
    bool equal = golden->len == fresh->len;
    for (guint i = 0; equal && i < golden->len; i++)
        equal = events_equal(matcher, (const evlog_event *[]){ golden->pdata[i], fresh->pdata[i] });
    return equal;
}

/* An excerpt is missing for a side that has ended. */
static void show_divergence(struct side sides[2], struct excerpt excerpts[2], uint64_t number,
                            struct check *check)
{
    static const char marks[] = "-+";
    uint64_t time_ns = UINT64_MAX;
    for (size_t i = 0; i < 2; i++) {
        struct excerpt *excerpt = &excerpts[i];
        if (!excerpt->events)
            continue;
        time_ns = MIN(time_ns, ((const evlog_event *)excerpt->events->pdata[excerpt->marked])->time_ns);
        for (const evlog_event *event = NULL; (event = take(&sides[i])) && excerpt_extend(excerpt, event);)
            continue;
        for (guint k = check->details->len > 0 ? excerpt->marked : 0; k < excerpt->events->len; k++)
            g_ptr_array_add(check->details, excerpt_line(sides[i].reader, excerpt->events->pdata[k],
                                                         (char)(k < excerpt->marked ? ' ' : marks[i])));
    }
    check->outcome = OUTCOME_FAIL;
    check->time = value_whole(time_ns);
    check->value = value_whole(number);
    check->message =
        g_strdup_printf("event %s, at %s, is %s", units_count(number).text, units_moment(time_ns).text,
                        !excerpts[0].events   ? "past the end of the golden log (+ new)"
                        : !excerpts[1].events ? "missing, as the new log has ended (- golden)"
                                              : "the first that differs (- golden, + new)");
}

static void match(struct matcher *matcher, struct check *check)
{
    struct side *sides = matcher->sides;
    const evlog_event *events[2] = { take(&sides[0]), take(&sides[1]) };
    while ((events[0] || events[1]) && check->outcome == OUTCOME_PASS) {
        if (G_LIKELY(events[0] && events[1] && events_equal(matcher, events))) {
            events[0] = take(&sides[0]);
            events[1] = take(&sides[1]);
            continue;
        }
        uint64_t number = MAX(sides[0].trail.count, sides[1].trail.count);
        struct excerpt excerpts[2];
        for (size_t i = 0; i < 2; i++)
            excerpts[i] = events[i] ? excerpt_take(&sides[i].trail) : (struct excerpt){ NULL };
        if (!moments_equal(matcher, events, excerpts))
            show_divergence(sides, excerpts, number, check);
        for (size_t i = 0; i < 2; i++)
            excerpt_release(&excerpts[i]);
    }
    uint64_t count = sides[0].trail.count;
    if (check->outcome == OUTCOME_PASS)
        check->message = g_strdup_printf("the same %s event%s", units_count(count).text, plural(count));
}

/* Where events are missing, a divergence proves nothing. */
static void weigh_problems(const evlog_reader *reader, struct check *check, struct verdict *verdict)
{
    struct evlog_outcome outcome = evlog_outcome(reader);
    bool matters = check->outcome == OUTCOME_PASS && !outcome.complete;
    for (size_t i = 0; check->outcome != OUTCOME_PASS && i < outcome.problem_count; i++)
        matters |= outcome.problems[i].from_ns <= (uint64_t)check->time.whole;
    if (!matters)
        return;
    check->outcome = OUTCOME_UNSURE;
    verdict_add_problems(verdict, &outcome);
}

static evlog_reader *open_log(const char *path)
{
    char error[EVLOG_ERROR_SIZE];
    evlog_reader *reader = evlog_open(&path, 1, NULL, error);
    if (!reader)
        fprintf(stderr, "evtrace: %s\n", error);
    return reader;
}

bool exact_compare(const char *golden_path, const char *fresh_path, bool ignores_times,
                   struct verdict *verdict)
{
    evlog_reader *golden = open_log(golden_path);
    evlog_reader *fresh = golden ? open_log(fresh_path) : NULL;
    if (!fresh) {
        if (golden)
            evlog_close(golden);
        return false;
    }
    struct matcher *matcher = g_new0(struct matcher, 1);
    struct side *sides = matcher->sides;
    sides[0] = (struct side){ golden, prefetch_start(golden, false) };
    sides[1] = (struct side){ fresh, prefetch_start(fresh, false) };
    matcher->ignores_times = ignores_times;
    struct check *check = verdict_add(verdict, fresh_path, OUTCOME_PASS, NULL);
    match(matcher, check);
    for (size_t i = 0; i < 2; i++) {
        stop_reading(&sides[i]);
        weigh_problems(sides[i].reader, check, verdict);
        trail_release(&sides[i].trail);
        evlog_close(sides[i].reader);
    }
    g_free(matcher);
    return true;
}

bool exact_write_golden(const char *path, FILE *out)
{
    struct side side = { open_log(path) };
    if (!side.reader)
        return false;
    char *line = g_malloc(EVLOG_MAX_LINE);
    side.prefetch = prefetch_start(side.reader, false);
    for (const evlog_event *event = NULL; (event = take(&side));)
        fwrite(line, 1, (size_t)(evlog_format_json(side.reader, event, line) - line), out);
    g_free(line);
    bool is_complete = evlog_outcome(side.reader).complete;
    trail_release(&side.trail);
    evlog_close(side.reader);
    return is_complete || !complain("%s is incomplete, so it cannot be a golden log", path);
}

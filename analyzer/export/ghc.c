/* A GHC eventlog, for ThreadScope and ghc-events: ghc_events.def read backwards.
 *
 * Events that came from GHC go back as they were. Ours take the event of the same name, or else become a
 * message.
 */
#include "export/export.h"
#include "export/ghc_file.h"

#include <errno.h>

enum {
    ID_CREATE = 0,
    ID_RUN = 1,
    ID_STOP = 2,
    ID_GC_BEGIN = 9,
    ID_RUNTIME_MESSAGE = 16,
    ID_USER_MESSAGE = 19,
    ID_LABEL = 44,
    ID_TICKY = 210,
    MAX_PAYLOAD = 65535,
    NO_SLOT = EVT_MAX_FIELDS
};

#define FIRST_MADE_THREAD (UINT64_C(1) << 31)

/* How to write one type, for events from GHC or for ours. */
struct plan {
    enum {
        UNPLANNED,
        BY_LAYOUT,
        AS_PAYLOAD,
        AS_MESSAGE
    } way;
    uint16_t id;
    const struct ghc_layout *layout;
    uint8_t slots[GHC_MAX_FIELDS];
    uint8_t extra_slot;
    uint8_t info_slot;
    bool is_withheld;
};

struct ghc_export {
    const struct export_job *job;
    struct ghc_file file;
    const struct ghc_layout *layouts[GHC_MAX_ID]; /* as declared */
    struct plan *plans;                           /* by type, twice over */
    GHashTable *made_threads;                     /* numbers for those whose ids do not fit */
    GHashTable *made_caps;
    GHashTable *introduced; /* threads whose creation was made up */
    uint64_t next_thread;
    bool is_cut; /* threads may have been created outside what is written */
    uint64_t last_ns;
    uint16_t last_cap;
    uint8_t payload[2 * MAX_PAYLOAD];
    char line[EVLOG_MAX_LINE];
};

static uint8_t slot_named(const struct evlog_type *type, const char *name)
{
    for (uint8_t slot = 0; slot < type->field_count; slot++)
        if (type->fields[slot].present && strcmp(type->fields[slot].name, name) == 0)
            return slot;
    return NO_SLOT;
}

/* Fills in the plan's slots. Returns how well they fit, or INT_MIN when a field has another type. */
static int fit(struct plan *plan, const struct ghc_layout *layout, const struct evlog_type *type)
{
    int score = 0;
    plan->layout = layout;
    plan->id = layout->id;
    for (size_t i = 0; layout->fields[i].wire != WIRE_END; i++) {
        uint8_t slot = plan->slots[i] = slot_named(type, layout->fields[i].spec.name);
        if (slot != NO_SLOT && type->fields[slot].type != layout->fields[i].spec.type)
            return INT_MIN;
        score += slot == NO_SLOT ? -1 : GHC_MAX_FIELDS;
    }
    return score;
}

static const struct ghc_layout *first_layout(uint64_t id)
{
    for (size_t i = 0; i < ghc_layout_count; i++)
        if (ghc_layouts[i].id == id)
            return &ghc_layouts[i];
    return NULL;
}

static void declare(struct ghc_export *export, const struct ghc_layout *layout, size_t extra)
{
    bool is_variable = false;
    size_t size = MIN(ghc_layout_size(layout, &is_variable) + extra, GHC_VARIABLE - 1);
    if (export->layouts[layout->id])
        return;
    export->layouts[layout->id] = layout;
    /* Readers take any other size of a thread's creation for GHC 6.12's wrong header. */
    if (layout->id != ID_CREATE)
        export->file.declared[layout->id] =
            (struct ghc_declaration){ layout->name, is_variable ? GHC_VARIABLE : (uint16_t)size };
}

static bool plan_payload(struct ghc_export *export, struct plan *plan, const struct evlog_type *type)
{
    guint64 id = 0;
    if (!g_str_has_prefix(type->name, "ghc_event_") || type->field_count != 1 ||
        type->fields[0].type != EVT_FIELD_text ||
        !g_ascii_string_to_unsigned(type->name + strlen("ghc_event_"), 10, 0, GHC_MAX_ID - 1, &id, NULL) ||
        first_layout(id) || id == GHC_BLOCK_MARKER || id == 59)
        return false;
    export->file.declared[id] = (struct ghc_declaration){ type->name, GHC_VARIABLE };
    plan->id = (uint16_t)id;
    return true;
}

static void make_plan(struct ghc_export *export, struct plan *plan, const struct model *model,
                      const evlog_event *event, bool from_ghc)
{
    const struct evlog_type *type = evlog_type(model->reader, event->type);
    const struct ghc_layout *best = NULL;
    int best_score = INT_MIN;
    /* ghc-events refuses messages whose tags are not Eden's. */
    bool may_match = from_ghc || (type->kind != EVT_KIND_other && type->class_bit != EVT_CLASS_MSG);
    for (const struct ghc_layout *layout = ghc_layouts; layout < ghc_layouts + ghc_layout_count; layout++) {
        int score = may_match && strcmp(layout->name, type->name) == 0 ? fit(plan, layout, type) : INT_MIN;
        best = score > best_score ? layout : best;
        best_score = MAX(score, best_score);
    }
    plan->is_withheld = export_withholds(export->job, event);
    plan->way = plan_payload(export, plan, type) ? AS_PAYLOAD : AS_MESSAGE;
    if (!best)
        return;
    uint8_t extra_slot = slot_named(type, "extra");
    plan->extra_slot =
        extra_slot != NO_SLOT && type->fields[extra_slot].type == EVT_FIELD_text ? extra_slot : NO_SLOT;
    plan->info_slot = slot_named(type, "info");
    bool keeps_variant = from_ghc && model->processes->len == 1 && best->id != ID_STOP;
    declare(export, keeps_variant ? best : first_layout(best->id),
            plan->extra_slot == NO_SLOT ? 0 : evlog_text_of(event, event->field[extra_slot]).size);
    if (fit(plan, export->layouts[best->id], type) != INT_MIN)
        plan->way = BY_LAYOUT;
}

static uint64_t renumber(GHashTable *numbers, uint64_t key, uint64_t next)
{
    void *number = NULL;
    if (g_hash_table_lookup_extended(numbers, GSIZE_TO_POINTER(key), NULL, &number))
        return GPOINTER_TO_SIZE(number);
    g_hash_table_insert(numbers, GSIZE_TO_POINTER(key), GSIZE_TO_POINTER(next));
    return next;
}

static inline uint64_t thread_number(struct ghc_export *export, const struct model *model, uint64_t id)
{
    if (G_LIKELY(id < FIRST_MADE_THREAD) || (id <= UINT32_MAX && model->processes->len == 1 &&
                                             ((struct process *)model->processes->pdata[0])->is_ghc))
        return id;
    uint64_t number = renumber(export->made_threads, id, export->next_thread);
    export->next_thread += number == export->next_thread;
    return number;
}

/* The capabilities of several processes are numbered as they are met. */
static inline uint16_t cap_number(struct ghc_export *export, const struct model *model,
                                  const struct process *process, uint64_t cap)
{
    if (G_LIKELY(model->processes->len == 1) || cap == EVT_NO_CAP)
        return (uint16_t)cap;
    return (uint16_t)renumber(export->made_caps, (uint64_t)process->index << 16 | (uint16_t)cap,
                              g_hash_table_size(export->made_caps));
}

/* ghc-events stops at text that is not UTF-8. */
static uint8_t *put_text(uint8_t *out, const uint8_t *limit, evlog_text text, bool from_ghc)
{
    const char *end = text.data + MIN(text.size, (size_t)MAX(limit - out, 0));
    uint8_t *after = mempcpy(out, text.data, (size_t)(end - text.data));
    const char *bad = (const char *)out;
    while (!from_ghc && !g_utf8_validate_len(bad, (size_t)((const char *)after - bad), &bad)) {
        *(char *)bad = *bad ? '?' : '\0';
        bad++;
    }
    return after;
}

static void put(struct ghc_export *export, const struct model *model, const struct lane *lane, uint16_t id,
                uint64_t time_ns, const uint8_t *end)
{
    uint16_t cap = cap_number(export, model, lane->process, lane->cap);
    /* The format keeps no order between capabilities but that of time, and a virtual clock ties often. */
    if (!lane->process->is_ghc)
        time_ns = MAX(time_ns, export->last_ns + (cap != export->last_cap));
    export->last_ns = time_ns;
    export->last_cap = cap;
    ghc_file_put(&export->file, id, cap, time_ns, export->payload, (size_t)(end - export->payload));
}

static uint8_t *put_stack(uint8_t *out, evlog_text list)
{
    size_t depth = MIN(list.size / 4, UINT8_MAX);
    *out++ = (uint8_t)depth;
    for (size_t i = 0; i < depth; i++) {
        uint32_t centre = 0;
        memcpy(&centre, list.data + 4 * i, sizeof centre);
        out = ghc_put_number(out, centre, 4);
    }
    return out;
}

static uint64_t number_of(struct ghc_export *export, const struct model *model, const struct plan *plan,
                          size_t index, const evlog_event *event)
{
    uint64_t value = plan->slots[index] == NO_SLOT ? 0 : event->field[plan->slots[index]];
    enum evt_field_type type = plan->layout->fields[index].spec.type;
    if (plan->id == ID_STOP && index == 2 && EVLOG_FIELDS(event, thread_stop)->reason != EVT_STOP_BLACK_HOLE)
        return plan->info_slot == NO_SLOT ? 0 : event->field[plan->info_slot];
    return type == EVT_FIELD_thread   ? thread_number(export, model, value)
           : type == EVT_FIELD_reason ? ghc_stop_code(value)
           : type == EVT_FIELD_cap    ? cap_number(export, model, model_lane_of(model, event)->process, value)
                                      : value;
}

/* NULL when a number does not fit. */
static uint8_t *put_fields(struct ghc_export *export, const struct model *model, const struct plan *plan,
                           const evlog_event *event, bool from_ghc)
{
    uint8_t *out = export->payload;
    for (size_t i = 0; plan->layout->fields[i].wire != WIRE_END; i++) {
        enum ghc_wire wire = plan->layout->fields[i].wire;
        if (G_LIKELY(wire <= WIRE_U64)) {
            uint64_t value = number_of(export, model, plan, i, event);
            /* Older readers lose their place at the longer definition of a ticky counter. */
            if (G_UNLIKELY(plan->id == ID_TICKY) && i == 4 && value == 0)
                break;
            if (wire < WIRE_U64 && value >> (8 * wire))
                return NULL;
            out = ghc_put_number(out, value, wire);
            continue;
        }
        evlog_text text = evlog_text_of(
            event, plan->slots[i] == NO_SLOT || plan->is_withheld ? 0 : event->field[plan->slots[i]]);
        text.size = wire == WIRE_CSTR ? strnlen(text.data, text.size) : text.size;
        out = wire == WIRE_STACK ? put_stack(out, text)
                                 : put_text(out, export->payload + MAX_PAYLOAD, text, from_ghc);
        if (wire == WIRE_CSTR)
            *out++ = '\0';
    }
    if (plan->extra_slot != NO_SLOT)
        out = put_text(out, export->payload + MAX_PAYLOAD,
                       evlog_text_of(event, event->field[plan->extra_slot]), true);
    return out <= export->payload + MAX_PAYLOAD ? out : NULL;
}

/* Spans take the form that Haskell's tools pair up. */
static void put_message(struct ghc_export *export, const struct model *model, const evlog_event *event)
{
    uint8_t *out = export->payload;
    evlog_text text;
    if (event->kind == EVT_KIND_span_begin || event->kind == EVT_KIND_span_end) {
        out = (uint8_t *)stpcpy((char *)out, event->kind == EVT_KIND_span_begin ? "START " : "STOP ");
        text = model_symbol_name(model, EVLOG_FIELDS(event, span_begin)->name)->text;
    } else {
        const char *end = evlog_format_text(model->reader, event, export->line) - 1;
        text.data = strchr(export->line, ':') + 2;
        text.size = export_withholds(export->job, event) ? 0 : (size_t)(end - text.data);
    }
    bool is_user = evlog_type(model->reader, event->type)->class_bit == EVT_CLASS_USER;
    put(export, model, model_lane_of(model, event), is_user ? ID_USER_MESSAGE : ID_RUNTIME_MESSAGE,
        event->time_ns, put_text(out, export->payload + MAX_PAYLOAD, text, false));
}

static void put_thread_event(struct ghc_export *export, const struct model *model, const struct lane *lane,
                             uint16_t id, uint64_t thread, const struct name *label)
{
    uint8_t *end = ghc_put_number(export->payload, thread_number(export, model, thread), 4);
    put(export, model, lane, id, model->now_ns,
        label ? put_text(end, export->payload + MAX_PAYLOAD, label->text, false) : end);
}

/* GHC's tools expect a creation before a thread's other events, and a run before a stop. */
static void introduce(struct ghc_export *export, const struct model *model, const struct lane *lane,
                      uint64_t id, bool runs)
{
    const struct thread *thread = model_find_thread(model, id);
    bool is_known = thread && thread->created && !export->is_cut;
    if (is_known || !g_hash_table_add(export->introduced, GSIZE_TO_POINTER(id)))
        return;
    put_thread_event(export, model, lane, ID_CREATE, id, NULL);
    if (thread && thread->label)
        put_thread_event(export, model, lane, ID_LABEL, id, thread->label);
    if (runs)
        put_thread_event(export, model, lane, ID_RUN, id, NULL);
}

static void on_begin(void *state, const struct model *model)
{
    struct ghc_export *export = *(struct ghc_export **)state;
    export->is_cut = model->selection.caps || model->selection.threads;
    for (guint i = 0; i < model->processes->len; i++) {
        const struct process *process = model->processes->pdata[i];
        export->is_cut |= model->begin_ns > process->begin_ns;
    }
    for (guint i = 0; i < model->lanes->len; i++) {
        const struct lane *lane = model->lanes->pdata[i];
        if (lane->selected && lane->thread && lane->thread->selected)
            introduce(export, model, lane, lane->thread->id, true);
        if (lane->selected && lane->state == LANE_GC)
            put(export, model, lane, ID_GC_BEGIN, model->now_ns, export->payload);
    }
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct ghc_export *export = *(struct ghc_export **)state;
    const struct lane *lane = model_lane_of(model, event);
    bool from_ghc = lane->process->is_ghc;
    if (!from_ghc || export->is_cut || lane->process->mid_run) {
        if (event->kind == EVT_KIND_thread_create && export->is_cut)
            g_hash_table_add(export->introduced, GSIZE_TO_POINTER(event->field[0]));
        else if (event->kind >= EVT_KIND_thread_run && event->kind <= EVT_KIND_thread_wakeup &&
                 event->kind != EVT_KIND_thread_create)
            introduce(export, model, lane, event->field[0], event->kind == EVT_KIND_thread_stop);
    }
    struct plan *plan = &export->plans[2 * event->type + from_ghc];
    if (G_UNLIKELY(plan->way == UNPLANNED))
        make_plan(export, plan, model, event, from_ghc);
    const uint8_t *end = plan->way == BY_LAYOUT    ? put_fields(export, model, plan, event, from_ghc)
                         : plan->way == AS_PAYLOAD ? put_text(export->payload, export->payload + MAX_PAYLOAD,
                                                              evlog_text_of(event, event->field[0]), true)
                                                   : NULL;
    if (end)
        put(export, model, lane, plan->id, event->time_ns, end);
    else
        put_message(export, model, event);
}

/* What a log that begins in mid-run restates. */
static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    struct ghc_export *export = *(struct ghc_export **)state;
    const struct evlog_fields_thread_status *status = EVLOG_FIELDS(event, thread_status);
    const struct process *process = model_lane_of(model, event)->process;
    if (!model->in_window || !event->flags)
        return;
    if (event->kind == EVT_KIND_gap)
        put_message(export, model, event);
    if (event->kind == EVT_KIND_gc_begin)
        on_event(state, model, event);
    if (event->kind == EVT_KIND_thread_label &&
        g_hash_table_contains(export->introduced, GSIZE_TO_POINTER(event->field[0])))
        on_event(state, model, event);
    if (event->kind == EVT_KIND_thread_status && status->state == EVT_THREAD_RUNNING && status->thread &&
        !model->selection.caps && !model->selection.threads)
        introduce(export, model,
                  &(struct lane){ .process = (struct process *)process, .cap = (uint16_t)status->on },
                  status->thread, true);
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    (void)model;
    struct ghc_export *export = *(struct ghc_export **)state;
    g_hash_table_remove(export->introduced, GSIZE_TO_POINTER(thread->id));
    g_hash_table_remove(export->made_threads, GSIZE_TO_POINTER(thread->id));
}

static const struct analysis writer = {
    .state_size = sizeof(struct ghc_export *),
    .on_begin = on_begin,
    .kinds = ANALYSIS_ALL_KINDS,
    .on_event = on_event,
    .on_context = on_context,
    .on_thread_end = on_thread_end,
};

bool export_ghc(const struct export_job *job)
{
    static const uint16_t made_up[] = { ID_CREATE,          ID_RUN,          ID_GC_BEGIN,
                                        ID_RUNTIME_MESSAGE, ID_USER_MESSAGE, ID_LABEL };
    g_autofree struct ghc_export *export = g_new0(struct ghc_export, 1);
    if (!ghc_file_open(&export->file))
        return !complain("cannot make a temporary file: %s", g_strerror(errno));
    export->plans = g_new0(struct plan, 2 * (UINT16_MAX + 1));
    export->made_threads = g_hash_table_new(NULL, NULL);
    export->made_caps = g_hash_table_new(NULL, NULL);
    export->introduced = g_hash_table_new(NULL, NULL);
    export->job = job;
    export->next_thread = FIRST_MADE_THREAD;
    export->last_cap = EVT_NO_CAP;
    for (size_t i = 0; i < G_N_ELEMENTS(made_up); i++)
        declare(export, first_layout(made_up[i]), 0);
    *(struct ghc_export **)model_watch(job->reading->model, &writer, NULL) = export;
    bool has_run = reading_run(job->reading);
    g_free(export->plans);
    g_hash_table_unref(export->made_threads);
    g_hash_table_unref(export->made_caps);
    g_hash_table_unref(export->introduced);
    if (!ghc_file_close(&export->file, has_run ? job->out : NULL))
        return !complain("cannot write a temporary file: %s", g_strerror(errno));
    return has_run;
}

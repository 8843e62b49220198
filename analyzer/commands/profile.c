#include "analyses/profile_views.h"
#include "analyses/stats.h"
#include "cli/profiling.h"
#include "results/units.h"

enum {
    ROWS_IN_TEXT = 30,
    BRANCHES_IN_TEXT = 60,
    ROWS_IN_GROUP = 10
};

struct choices {
    struct profile_options profile;
    struct view_options view;
    const char *method;
    const GPtrArray *base;
};

static bool parse(const struct request *request, struct choices *choices)
{
    int view = option_given(request, "depth") ? VIEW_TREE : VIEW_FLAT;
    int ranking = RANK_SELF;
    int grouping = GROUP_BY_NOTHING;
    *choices =
        (struct choices){ .method = option_text(request, "method"), .base = option_values(request, "base") };
    if (!profiling_parse(request, &choices->profile) || !option_choice(request, "view", &view) ||
        !option_choice(request, "sort", &ranking) || !option_choice(request, "by", &grouping))
        return false;
    choices->profile.grouping = (enum grouping)grouping;
    choices->view =
        (struct view_options){ (enum view)view, (enum ranking)ranking, .is_text = !request->json };
    if (!request->json)
        choices->view.top = grouping ? ROWS_IN_GROUP : view == VIEW_TREE ? BRANCHES_IN_TEXT : ROWS_IN_TEXT;
    if (!option_count(request, "top", &choices->view.top) ||
        !option_count(request, "depth", &choices->view.depth))
        return false;

    if (option_given(request, "depth") && view != VIEW_TREE)
        complain("--depth belongs to the tree view");
    else if ((view != VIEW_FLAT) + (choices->method != NULL) + (choices->base != NULL) > 1)
        complain("--view, --method and --base each choose a view; give one of them");
    else if (option_given(request, "sort") && view != VIEW_FLAT && view != VIEW_LINES)
        complain("--sort belongs to the flat and lines views");
    else if (choices->base && grouping)
        complain("--base compares whole profiles, so it cannot go with --by; choose threads with --thread");
    else
        return true;
    return false;
}

static void add_total(struct results *out, const struct profile *profile, enum view view, bool is_base)
{
    static const struct column columns[][2] = {
        [MEASURE_WALL] = { { "total_ns", "wall time", UNIT_NS }, { "base_total_ns", "before", UNIT_NS } },
        [MEASURE_CPU] = { { "total_ns", "on-CPU time", UNIT_NS }, { "base_total_ns", "before", UNIT_NS } },
        [MEASURE_OBJECTS] = { { "total_objects", "objects", UNIT_COUNT },
                              { "base_total_objects", "before", UNIT_COUNT } },
        [MEASURE_BYTES] = { { "total_bytes", "allocated", UNIT_BYTES },
                            { "base_total_bytes", "before", UNIT_BYTES } },
    };
    uint64_t total = 0;
    for (guint i = 0; i < profile->trees->len; i++) {
        const struct call_tree *tree = profile_tree(profile, i);
        total +=
            costs_measure(&(view == VIEW_LINES ? tree->lines : tree->calls)->total, profile->options.measure);
    }
    bool is_known = view == VIEW_LINES ? total > 0 : profile->has_calls || profile->has_samples;
    results_fact(out, columns[profile->options.measure][is_base], value_if(is_known, value_whole(total)));
}

static void add_notes(struct results *out, const struct profile *profile)
{
    if (profile->has_samples)
        results_note(out, "times come from samples, so they are estimates, and calls are not counted.");
    if (profile->unwound_frames > 0)
        results_note(out, "frames that had no return, and ended where the program went on: %s.",
                     units_count(profile->unwound_frames).text);
    if (profile->stray_returns > 0)
        results_note(out, "returns that had no call, as when tracing starts mid-stack, and were ignored: %s.",
                     units_count(profile->stray_returns).text);
}

static void explain_absence(const struct reading *reading, enum view view)
{
    static const struct {
        const char *what;
        uint32_t class_bit;
        const char *classes;
    } needs[] = {
        [VIEW_FLAT] = { "calls", EVT_CLASS_CALL, "call" },
        [VIEW_TREE] = { "calls", EVT_CLASS_CALL, "call" },
        [VIEW_LINES] = { "line events", EVT_CLASS_LINE, "call,line" },
        [VIEW_ALLOCATIONS] = { "allocations", EVT_CLASS_ALLOC, "call,alloc" },
        [VIEW_EXCEPTIONS] = { "exceptions", EVT_CLASS_THREAD, "call" },
    };
    const struct model *model = reading->model;
    if (model->classes & needs[view].class_bit)
        results_note(reading->results, "there are no %s in the part that was read.", needs[view].what);
    else if (((const struct process *)model->processes->pdata[0])->is_ghc)
        results_note(reading->results, "the log has no %s.",
                     view <= VIEW_TREE ? "time samples; build with -prof, and run with +RTS -p -l"
                                       : needs[view].what);
    else
        results_note(reading->results, "the log has no %s; record them with +trace=default,%s.",
                     needs[view].what, needs[view].classes);
}

/* NULL after a complaint. */
static const struct profile *build(struct reading *reading, const struct choices *choices)
{
    const struct profile *profile = profile_watch(reading->model, &choices->profile);
    return reading_run(reading) && profiling_has_measure(reading, profile) ? profile : NULL;
}

static void answer(struct reading *reading, const struct choices *choices, const struct profile *base)
{
    reading->shows_running = choices->profile.measure == MEASURE_CPU;
    model_watch(reading->model, &last_stacks_analysis, NULL);
    const struct profile *profile = build(reading, choices);
    if (!profile)
        return;
    struct results *out = reading->results;
    add_total(out, profile, choices->view.view, false);
    if (base)
        add_total(out, base, choices->view.view, true);
    bool has_rows = base ? profile_view_changes(out, reading->model, profile, &choices->view, base)
                    : choices->method
                        ? profile_view_method(out, reading->model, profile, &choices->view, choices->method)
                        : profile_view(out, reading->model, profile, &choices->view);
    if (!has_rows && choices->method && (profile->has_calls || profile->has_samples)) {
        complain("no method is named '%s'; patterns such as '*%s*' work too", choices->method,
                 choices->method);
        reading->failed = true;
        return;
    }
    if (!has_rows)
        explain_absence(reading, choices->view.view);
    add_notes(out, profile);
    reading_print(reading);
}

static enum status run(struct request *request)
{
    struct choices choices;
    struct reading before;
    struct reading reading;
    request->reads_from_start = true;
    if (!parse(request, &choices) ||
        (choices.base && !reading_open_logs(&before, request, choices.base, &request->selection)))
        return STATUS_USAGE;
    const struct profile *base = choices.base ? build(&before, &choices) : NULL;
    enum status status = STATUS_USAGE;
    if ((base || !choices.base) && reading_open(&reading, request)) {
        if (base && !before.outcome.complete)
            results_note(reading.results, "the base log is incomplete.");
        answer(&reading, &choices, base);
        status = reading_close(&reading);
    }
    enum status base_status = choices.base ? reading_close(&before) : STATUS_OK;
    return status == STATUS_OK ? base_status : status;
}

const struct command profile_command = {
    .name = "profile",
    .group = GROUP_LOOK,
    .summary = "show where calls spent time and memory",
    .details = "Reads call events (+trace=default,call) or GHC's time samples. Threads, fibers and logs are "
               "merged unless --by parts them.\n"
               "Self time includes its wait and GC parts, and self times add up to the whole. A recursive "
               "method's total counts its outermost calls alone.",
    .example = "profile --depth 4 --exclude 'Integer#*' app.4242.evlog",
    .options =
        (const struct option_spec[]){
            { "view", 'v', VIEW_WORDS, "what to list; the default is flat" },
            { "depth", 'd', "N", "the tree, to this depth" },
            { "method", 0, "METHOD", "its callers and callees; may have * and ?" },
            { "base", 0, "LOG", "compare with this log; may be repeated" },
            PROFILING_OPTIONS,
            { "by", 0, GROUPING_WORDS, "give each a profile of its own" },
            { "sort", 0, RANKING_WORDS, "the order of rows; the default is self" },
            { "top", 0, "N", "only the N costliest rows; 0 is all, as in JSON by default" },
            { NULL },
        },
    .run = run,
};

/* Rules of one scope share a model, and one pass feeds all the models. */
#include "cli/labelled.h"
#include "cli/prefetch.h"
#include "cli/reading.h"
#include "gate/delivery.h"
#include "gate/rules.h"
#include "render/terminal.h"
#include "results/units.h"

enum {
    MAX_SCOPES = 256,
    OFFENDERS_SHOWN = 5
};

struct scope {
    const struct rule *first; /* NULL for the command line's, which is the reading's own */
    GPtrArray *threads;
    struct model *model;
    struct results *results;
    bool is_closed;
};

struct checking {
    struct reading reading;
    GPtrArray *rules;
    struct scope scopes[MAX_SCOPES + 1];
    size_t scope_count;
};

static bool is_in_scope(const struct rule *rule, const struct scope *scope)
{
    for (int word = 0; word < SCOPE_SPAN; word++)
        if (g_strcmp0(rule->scope[word], scope->first ? scope->first->scope[word] : NULL) != 0)
            return false;
    return true;
}

static struct scope *scope_of(struct checking *checking, const struct rule *rule)
{
    for (size_t i = 0; i < checking->scope_count; i++)
        if (is_in_scope(rule, &checking->scopes[i]))
            return &checking->scopes[i];
    return NULL;
}

static bool open_scope(struct checking *checking, const struct rule *rule)
{
    const struct request *request = checking->reading.request;
    bool has_window = rule->scope[SCOPE_FROM] || rule->scope[SCOPE_TO];
    if (has_window && (option_given(request, "from") || option_given(request, "to")))
        return !complain("'%s' has a window of its own, so --from and --to cannot apply", rule->text);
    if (rule->scope[SCOPE_THREAD] && request->selection.threads)
        return !complain("'%s' names its own threads, so --thread cannot apply", rule->text);
    if (checking->scope_count > MAX_SCOPES)
        return !complain("the rules have more than %d different windows and thread labels", MAX_SCOPES);
    struct scope *scope = &checking->scopes[checking->scope_count++];
    struct selection selection = request->selection;
    rule_window(rule, &selection);
    if (rule->scope[SCOPE_THREAD]) {
        selection.threads = scope->threads = g_ptr_array_new();
        g_ptr_array_add(scope->threads, rule->scope[SCOPE_THREAD]);
    }
    scope->first = rule;
    scope->model = model_create(checking->reading.reader, &selection);
    scope->results = results_create();
    labelled_find(scope->model, request->operands);
    return true;
}

static void feed_scopes(void *context)
{
    struct checking *checking = context;
    const struct batch *batch = checking->reading.batch;
    for (struct scope *scope = checking->scopes + 1; scope < checking->scopes + checking->scope_count;
         scope++)
        scope->is_closed = scope->is_closed || !model_feed(scope->model, batch->bytes, batch->size);
}

static bool measure(struct checking *checking)
{
    struct reading *reading = &checking->reading;
    checking->scopes[checking->scope_count++] =
        (struct scope){ .model = reading->model, .results = reading->results };
    for (guint i = 0; i < checking->rules->len; i++) {
        const struct rule *rule = checking->rules->pdata[i];
        if (!scope_of(checking, rule) && !open_scope(checking, rule))
            return false;
        catalogue_watch(scope_of(checking, rule)->model, rule->metric);
    }
    reading->on_batch = feed_scopes;
    reading->context = checking;
    if (!reading_run(reading))
        return false;
    /* A quiet stretch at the end belongs to the run, even if the last event lies inside a window. */
    for (size_t i = 1; i < checking->scope_count; i++)
        model_finish(checking->scopes[i].model, reading->model->end_ns, checking->scopes[i].results);
    return true;
}

/* Why a scope took in nothing, or NULL. */
static char *explain_emptiness(const struct model *model)
{
    const struct selection *selection = &model->selection;
    if (selection->from_marker || selection->to_marker)
        return g_strdup_printf("no marker %s is named '%s'",
                               selection->from_marker ? "in the log" : "after the window's start",
                               selection->from_marker ? selection->from_marker : selection->to_marker);
    if (model->window_is_empty)
        return g_strdup("the window lies outside the log");
    return selection->threads && !model->has_selected_thread ? g_strdup("no thread has that label") : NULL;
}

static char *explain_absence(const struct rule *rule, const struct model *model)
{
    if (rule->metric->subject == SUBJECT_SPAN)
        return g_strdup(rule->scope[SCOPE_SPAN] ? "no span of that name gives it" : "no span gives it");
    return g_strdup_printf("this log does not give %s%s", rule->metric->spec->name,
                           model->is_filtered ? " for these threads and capabilities" : "");
}

static char *describe(const struct rule *rule, const struct measurement *measurement)
{
    enum unit unit = rule->metric->spec->unit;
    struct amount amount = units_format(unit, measurement->value);
    struct value limit = measurement->value.kind == VALUE_REAL
                             ? value_real(rule->limit)
                             : value_whole((uint64_t)MIN(rule->limit, 1e18));
    /* Rounding must not hide on which side of the limit it lies. */
    if (strcmp(amount.text, units_format(unit, limit).text) == 0 &&
        value_number(measurement->value) != rule->limit)
        g_snprintf(amount.text, sizeof amount.text,
                   measurement->value.kind == VALUE_REAL ? "%.9g%s" : "%.0f%s",
                   value_number(measurement->value), unit == UNIT_NS ? " ns" : "");
    if (rule->metric->subject == SUBJECT_RUN)
        return g_strdup_printf("it is %s", amount.text);
    if (!measurement->name)
        return g_strdup_printf("it is %s for threads with no label", amount.text);
    return g_strdup_printf("it is %s for '%s'", amount.text, measurement->name);
}

/* Offenders first, and then those nearest to offending. */
static int compare_measurements(const void *left, const void *right, void *pointer)
{
    const struct rule *rule = pointer;
    struct value a = ((const struct measurement *)left)->value;
    struct value b = ((const struct measurement *)right)->value;
    if (rule_accepts(rule, a) != rule_accepts(rule, b))
        return rule_accepts(rule, a) ? 1 : -1;
    int order = (value_number(a) > value_number(b)) - (value_number(a) < value_number(b));
    return rule->accepted & RULE_BELOW ? -order : order;
}

static GArray *measurements_for(const struct rule *rule, const struct scope *scope)
{
    GArray *measurements = catalogue_measurements(scope->results, rule->metric);
    struct measurement *all = (struct measurement *)(void *)measurements->data;
    const char *pattern = rule->scope[SCOPE_SPAN];
    guint kept = 0;
    for (guint i = 0; i < measurements->len; i++)
        if (!pattern || name_matches(pattern, all[i].name))
            all[kept++] = all[i];
    g_array_sort_with_data(g_array_set_size(measurements, kept), compare_measurements, (void *)rule);
    return measurements;
}

static void add_detail(struct check *check, const char *text)
{
    if (text)
        g_ptr_array_add(check->details, terminal_escape_string(text, 0));
}

static void judge_rule(struct verdict *verdict, const struct rule *rule, const struct scope *scope,
                       bool complete)
{
    g_autoptr(GArray) measurements = measurements_for(rule, scope);
    const struct measurement *all = (const struct measurement *)(void *)measurements->data;
    g_autofree char *reason = explain_emptiness(scope->model);
    if (reason || measurements->len == 0) {
        reason = reason ? reason : explain_absence(rule, scope->model);
        verdict_add(verdict, rule->text, complete ? OUTCOME_FAIL : OUTCOME_UNSURE,
                    g_strconcat("it is absent: ", reason, NULL));
        return;
    }
    enum outcome outcome = !rule_accepts(rule, all->value) ? OUTCOME_FAIL
                           : complete                      ? OUTCOME_PASS
                                                           : OUTCOME_UNSURE;
    struct check *check = verdict_add(verdict, rule->text, outcome, describe(rule, all));
    check->value = all->value;
    if (outcome == OUTCOME_FAIL)
        add_detail(check, catalogue_evidence(scope->results, rule->metric));
    for (guint i = 1; i < MIN(measurements->len, OFFENDERS_SHOWN) && !rule_accepts(rule, all[i].value); i++) {
        g_autofree char *text = describe(rule, &all[i]);
        add_detail(check, text);
    }
}

static struct verdict *judge(struct checking *checking)
{
    struct verdict *verdict = verdict_create("check");
    const struct evlog_outcome *outcome = &checking->reading.outcome;
    guint count = checking->rules->len;
    for (guint i = 0; i < count; i++)
        judge_rule(verdict, checking->rules->pdata[i], scope_of(checking, checking->rules->pdata[i]),
                   outcome->complete);
    verdict_add_problems(verdict, outcome);
    size_t failed = verdict_count(verdict, OUTCOME_FAIL);
    verdict->summary = failed ? g_strdup_printf("Failed: %zu of %u rule%s.", failed, count, plural(count))
                       : outcome->complete
                           ? g_strdup_printf("Passed: %u rule%s.", count, plural(count))
                           : g_strdup("Unsure: no rule fails, but the log is incomplete, so none can pass.");
    return verdict;
}

static enum status list_metrics(const struct request *request)
{
    static const struct column columns[] = { { "metric", "metric", UNIT_TEXT },
                                             { "description", "description", UNIT_TEXT },
                                             { NULL } };
    struct results *results = results_create();
    struct table *table = results_table(results, "metrics", NULL, columns);
    for (const struct metric *metric = catalogue(); metric->spec; metric++) {
        TABLE_ADD(table, value_string(metric->spec->name), value_string(metric->spec->description));
        if (!request->json)
            printf("%-32s%s\n", metric->spec->name, metric->spec->description);
    }
    if (request->json) {
        struct json json = { .out = stdout };
        json_open(&json, NULL, '{');
        json_results(&json, results);
        puts("}");
    }
    results_destroy(results);
    return STATUS_OK;
}

static bool gather_rules(const struct request *request, GPtrArray *rules)
{
    const GPtrArray *files = option_values(request, "rules");
    const GPtrArray *texts = option_values(request, "rule");
    for (guint i = 0; files && i < files->len; i++)
        if (!rules_read(rules, files->pdata[i]))
            return false;
    for (guint i = 0; texts && i < texts->len; i++)
        if (!rules_parse(rules, texts->pdata[i], NULL))
            return false;
    return rules->len > 0 ||
           !complain("check needs a rule, such as -e 'gc.sync.max_ns < 10ms', or --rules FILE");
}

static enum status run(struct request *request)
{
    if (option_given(request, "list"))
        return list_metrics(request);
    g_autoptr(GPtrArray) rules = rules_create();
    struct checking checking = { .rules = rules };
    if (!delivery_is_valid(request) || !gather_rules(request, rules) ||
        !reading_open(&checking.reading, request))
        return STATUS_USAGE;
    g_autoptr(GPtrArray) inputs = g_ptr_array_copy(request->operands, NULL, NULL);
    if (option_given(request, "rules"))
        g_ptr_array_extend(inputs, (GPtrArray *)option_values(request, "rules"), NULL, NULL);
    enum status status = measure(&checking) ? deliver(request, judge(&checking), inputs) : STATUS_USAGE;
    for (struct scope *scope = checking.scopes + 1; scope < checking.scopes + checking.scope_count; scope++) {
        results_destroy(scope->results);
        model_destroy(scope->model);
        if (scope->threads)
            g_ptr_array_unref(scope->threads);
    }
    reading_close(&checking.reading);
    return status;
}

static const struct option_spec options[] = {
    { "rule", 'e', "RULE", "a rule; may be repeated" },
    { "rules", 'r', "FILE", "rules, one a line, with # for comments; may be repeated" },
    { "list", 0, NULL, "describe every metric, and read no log" },
    DELIVERY_OPTIONS,
    { NULL },
};

const struct command check_command = {
    .name = "check",
    .group = GROUP_GATE,
    .summary = "test metrics against limits",
    .details =
        "A rule is METRIC OPERATOR LIMIT, and then any of 'in thread LABEL', 'in span NAME', 'from TIME' and "
        "'to TIME'. Limits take units, as in 10ms, 64MiB and 25%. A name may have * and ?, and a TIME may be "
        "a marker's name.\n"
        "The exit status is 1 when a rule fails or its metric is absent, and 3 when the log is incomplete.",
    .example =
        "check -e 'sched.parallelism >= 1.6' -e 'span.p99_ns < 20ms in span request' server.4242.evlog",
    .options = options,
    .run = run,
};

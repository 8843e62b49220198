#include "results/verdict.h"

static void free_check(void *pointer)
{
    struct check *check = pointer;
    g_free(check->name);
    g_free(check->message);
    g_ptr_array_unref(check->details);
    g_free(check);
}

struct verdict *verdict_create(const char *gate)
{
    struct verdict *verdict = g_new(struct verdict, 1);
    *verdict = (struct verdict){ .gate = gate,
                                 .complete = true,
                                 .checks = g_ptr_array_new_with_free_func(free_check),
                                 .results = results_create() };
    return verdict;
}

void verdict_destroy(struct verdict *verdict)
{
    g_free(verdict->summary);
    g_ptr_array_unref(verdict->checks);
    results_destroy(verdict->results);
    g_free(verdict);
}

struct check *verdict_add(struct verdict *verdict, const char *name, enum outcome outcome, char *message)
{
    struct check *check = g_new(struct check, 1);
    *check = (struct check){ g_strdup(name), outcome, message, g_ptr_array_new_with_free_func(g_free) };
    g_ptr_array_add(verdict->checks, check);
    return check;
}

size_t verdict_count(const struct verdict *verdict, enum outcome outcome)
{
    size_t count = 0;
    for (guint i = 0; i < verdict->checks->len; i++)
        count += ((const struct check *)verdict->checks->pdata[i])->outcome == outcome;
    return count;
}

enum outcome verdict_outcome(const struct verdict *verdict)
{
    return verdict_count(verdict, OUTCOME_FAIL)     ? OUTCOME_FAIL
           : verdict_count(verdict, OUTCOME_UNSURE) ? OUTCOME_UNSURE
                                                    : OUTCOME_PASS;
}

const char *outcome_word(enum outcome outcome)
{
    static const char *const words[] = { "pass", "note", "unsure", "fail" };
    return words[outcome];
}

void verdict_add_problems(struct verdict *verdict, const struct evlog_outcome *outcome)
{
    if (outcome->complete)
        return;
    verdict->complete = false;
    verdict_add(verdict, "complete-log", OUTCOME_UNSURE,
                g_strdup(outcome->problem_count ? outcome->problems[0].message : "events are missing"));
}

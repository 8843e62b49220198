/* A call tree in three formats: folded stacks, Callgrind's and Graphviz's. Names are first escaped as for a
 * terminal, which leaves each format only its own punctuation to deal with. */
#include "analyses/call_graph.h"
#include "cli/profiling.h"
#include "export/export.h"
#include "render/terminal.h"
#include "results/units.h"

#include <inttypes.h>

enum {
    /* Each folded line spells a whole stack, so their size grows with the square of the depth. */
    MAX_FOLDED_DEPTH = 1000,
    MAX_FOLDED_WIDTH = 1000,
    MAX_DOT_METHODS = 80,
    MAX_DOT_ARCS = 200,
    MAX_DOT_WIDTH = 60
};

/* NULL after a complaint. */
static const struct profile *build(const struct export_job *job)
{
    struct profile_options options = { 0 };
    if (!profiling_parse(job->reading->request, &options))
        return NULL;
    const struct profile *profile = profile_watch(job->reading->model, &options);
    if (!reading_run(job->reading) || !profiling_has_measure(job->reading, profile))
        return NULL;
    if (profile_tree(profile, 0)->calls->child)
        return profile;
    bool is_ghc = ((const struct process *)job->reading->model->processes->pdata[0])->is_ghc;
    complain("there are no calls or time samples to export; %s",
             is_ghc ? "build with -prof, and run with +RTS -p -l" : "record them with +trace=default,call");
    return NULL;
}

static char *printable(const struct name *name, size_t max_width)
{
    return name && name->text.size > 0 ? terminal_escape(name->text, max_width) : g_strdup("???");
}

bool export_folded(const struct export_job *job)
{
    const struct profile *profile = build(job);
    if (!profile)
        return false;
    enum measure measure = profile->options.measure;
    g_autoptr(GString) stack = g_string_new(NULL);
    size_t sizes[MAX_FOLDED_DEPTH + 1] = { 0 };
    for (const struct call_node *node = profile_tree(profile, 0)->calls->child; node && !ferror(job->out);
         node = call_node_after(node, node->depth < MAX_FOLDED_DEPTH)) {
        g_autofree char *name = printable(node->site->name, MAX_FOLDED_WIDTH);
        g_string_truncate(stack, sizes[node->depth - 1]);
        g_string_append(g_string_append(stack, node->depth > 1 ? ";" : ""), g_strdelimit(name, ";", ':'));
        sizes[node->depth] = stack->len;
        uint64_t self = costs_measure(&node->self, measure);
        uint64_t deeper = node->depth == MAX_FOLDED_DEPTH ? costs_measure(&node->total, measure) - self : 0;
        if (self > 0)
            fprintf(job->out, "%s %" PRIu64 "\n", stack->str, self);
        if (deeper > 0)
            fprintf(job->out, "%s;(deeper) %" PRIu64 "\n", stack->str, deeper);
    }
    return true;
}

struct callgrind {
    FILE *out;
    GHashTable *files; /* name -> its number */
    GHashTable *methods;
    enum measure measures[MEASURE_BYTES + 1];
    size_t measure_count;
};

/* A name is spelled once, and is a number after that. */
static void put_name(const struct callgrind *file, const char *key, GHashTable *numbers,
                     const struct name *name)
{
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, name));
    if (number) {
        fprintf(file->out, "%s=(%zu)\n", key, number);
        return;
    }
    number = g_hash_table_size(numbers) + 1;
    g_hash_table_insert(numbers, (void *)name, GSIZE_TO_POINTER(number));
    g_autofree char *text = printable(name, 0);
    fprintf(file->out, "%s=(%zu) %s\n", key, number, *g_strchug(text) ? text : "???");
}

static void put_costs(const struct callgrind *file, const struct costs *costs)
{
    for (size_t i = 0; i < file->measure_count; i++)
        fprintf(file->out, " %" PRIu64, costs_measure(costs, file->measures[i]));
    fputc('\n', file->out);
}

static void put_method(const struct callgrind *file, const struct site *site, const struct costs *self)
{
    fputc('\n', file->out);
    put_name(file, "fl", file->files, site->file);
    put_name(file, "fn", file->methods, site->name);
    fprintf(file->out, "%" PRIu64, site->line);
    put_costs(file, self);
}

/* Readers take the costs of 0 calls for the caller's own, so a call that was not seen counts as one. */
static void put_arc(const struct callgrind *file, const struct site *caller, const struct call_sum *arc)
{
    put_name(file, "cfi", file->files, arc->site->file);
    put_name(file, "cfn", file->methods, arc->site->name);
    fprintf(file->out, "calls=%" PRIu64 " %" PRIu64 "\n%" PRIu64, MAX(arc->calls, 1), arc->site->line,
            caller->line);
    put_costs(file, &arc->total);
}

static int compare_callers(const void *left, const void *right)
{
    const struct site *a = (*(struct call_sum *const *)left)->caller;
    const struct site *b = (*(struct call_sum *const *)right)->caller;
    return !a || !b ? (a != NULL) - (b != NULL) : (a->index > b->index) - (a->index < b->index);
}

/* The chosen measure comes first, since readers sort by that. */
static void put_header(struct callgrind *file, const struct model *model, const struct profile *profile)
{
    static const char *const events[] = { "wall_ns", "cpu_ns", "objects", "bytes" };
    file->measures[file->measure_count++] = profile->options.measure;
    for (enum measure measure = MEASURE_WALL; measure <= MEASURE_BYTES; measure++)
        if (measure != profile->options.measure && !profiling_lacks(model, profile, measure))
            file->measures[file->measure_count++] = measure;
    fputs("# callgrind format\nversion: 1\ncreator: evtrace\npositions: line\nevents:", file->out);
    for (size_t i = 0; i < file->measure_count; i++)
        fprintf(file->out, " %s", events[file->measures[i]]);
    fputs("\nsummary:", file->out);
    put_costs(file, &profile_tree(profile, 0)->calls->total);
}

bool export_callgrind(const struct export_job *job)
{
    const struct profile *profile = build(job);
    if (!profile)
        return false;
    const struct model *model = job->reading->model;
    g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) methods = g_hash_table_new(NULL, NULL);
    struct callgrind file = { job->out, files, methods };
    put_header(&file, model, profile);

    struct call_graph graph = call_graph_of(profile_tree(profile, 0)->calls);
    for (guint i = 0; i < graph.methods->len; i++) {
        const struct call_sum *method = graph.methods->pdata[i];
        put_method(&file, method->site, &method->self);
    }
    /* Readers add up a method's total from its callers, so the outermost calls need one too. */
    const struct site root = { .name = model_name(model, "(root)", strlen("(root)")) };
    const struct site *current = NULL;
    g_ptr_array_sort(graph.arcs, compare_callers);
    for (guint i = 0; i < graph.arcs->len; i++) {
        const struct call_sum *arc = graph.arcs->pdata[i];
        const struct site *caller = arc->caller ? arc->caller : &root;
        if (caller != current)
            put_method(&file, current = caller, &(struct costs){ 0 });
        put_arc(&file, caller, arc);
    }
    call_graph_release(&graph);
    return true;
}

struct drawing {
    FILE *out;
    const struct profile *profile;
    double whole;
};

/* In a label, Graphviz gives a meaning to backslashes and to entities such as &lt;. */
static void put_label_text(FILE *out, const struct name *name)
{
    g_autofree char *text = printable(name, MAX_DOT_WIDTH);
    for (const char *at = text; *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc('\\', out);
        fputc(*at, out);
        if (*at == '&')
            fputs("amp;", out);
    }
}

static double share_of(const struct drawing *drawing, const struct costs *costs)
{
    return drawing->whole > 0
               ? (double)costs_measure(costs, drawing->profile->options.measure) / drawing->whole
               : 0;
}

static struct amount amount_of(const struct drawing *drawing, const struct costs *costs)
{
    static const enum unit units[] = { UNIT_NS, UNIT_NS, UNIT_COUNT, UNIT_BYTES };
    enum measure measure = drawing->profile->options.measure;
    return units_format(units[measure], value_whole(costs_measure(costs, measure)));
}

static void put_calls(const struct drawing *drawing, const char *before, uint64_t calls)
{
    if (drawing->profile->has_calls)
        fprintf(drawing->out, "%s%s call%s", before, units_count(calls).text, calls == 1 ? "" : "s");
}

/* The redder a box, the greater its self cost. */
static void draw_method(const struct drawing *drawing, const struct call_sum *method)
{
    double self = share_of(drawing, &method->self);
    unsigned pale = 0xF8 - (unsigned)(0x90 * MIN(1, 2 * self));
    fprintf(drawing->out, "  m%u [fillcolor=\"#fa%02x%02x\", label=\"", method->site->index, pale, pale);
    put_label_text(drawing->out, method->site->name);
    fprintf(drawing->out, "\\ntotal %s (%s)\\nself %s (%s)", amount_of(drawing, &method->total).text,
            units_share(share_of(drawing, &method->total)).text, amount_of(drawing, &method->self).text,
            units_share(self).text);
    put_calls(drawing, "\\n", method->calls);
    fputs("\"];\n", drawing->out);
}

static void draw_arc(const struct drawing *drawing, const struct call_sum *arc)
{
    double share = share_of(drawing, &arc->total);
    bool shows_cost = share > 0 || !arc->is_recursive;
    fprintf(drawing->out, "  m%u -> m%u [penwidth=%d, label=\" %s", arc->caller->index, arc->site->index,
            1 + (int)(4 * share), shows_cost ? amount_of(drawing, &arc->total).text : "");
    put_calls(drawing, shows_cost ? "\\n " : "", arc->calls);
    fputs("\"];\n", drawing->out);
}

static int compare_totals(const void *left, const void *right, void *drawing)
{
    double a = share_of(drawing, &(*(struct call_sum *const *)left)->total);
    double b = share_of(drawing, &(*(struct call_sum *const *)right)->total);
    return (a < b) - (a > b);
}

bool export_dot(const struct export_job *job)
{
    const struct profile *profile = build(job);
    if (!profile)
        return false;
    const struct call_node *root = profile_tree(profile, 0)->calls;
    struct drawing drawing = { job->out, profile,
                               (double)costs_measure(&root->total, profile->options.measure) };
    struct call_graph graph = call_graph_of(root);
    g_ptr_array_sort_with_data(graph.methods, compare_totals, &drawing);
    g_ptr_array_sort_with_data(graph.arcs, compare_totals, &drawing);

    fputs("digraph profile {\n  node [shape=box, style=filled, fontname=Helvetica, fontsize=11];\n"
          "  edge [fontname=Helvetica, fontsize=9, color=\"#777777\"];\n",
          job->out);
    g_autoptr(GHashTable) drawn = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < MIN(graph.methods->len, MAX_DOT_METHODS); i++) {
        const struct call_sum *method = graph.methods->pdata[i];
        g_hash_table_add(drawn, (void *)method->site);
        draw_method(&drawing, method);
    }
    size_t arcs = 0;
    size_t all_arcs = 0;
    for (guint i = 0; i < graph.arcs->len; i++) {
        const struct call_sum *arc = graph.arcs->pdata[i];
        all_arcs += arc->caller != NULL;
        if (!arc->caller || arcs == MAX_DOT_ARCS || !g_hash_table_contains(drawn, arc->caller) ||
            !g_hash_table_contains(drawn, arc->site))
            continue;
        draw_arc(&drawing, arc);
        arcs++;
    }
    if (arcs < all_arcs || graph.methods->len > MAX_DOT_METHODS)
        fprintf(job->out,
                "  fontname=Helvetica; label=\"The costliest %u of %u methods, and %zu of %zu arcs\";\n",
                g_hash_table_size(drawn), graph.methods->len, arcs, all_arcs);
    fputs("}\n", job->out);
    call_graph_release(&graph);
    return true;
}

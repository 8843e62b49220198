/* Parses a command's arguments by its table of options. */
#include "cli/command.h"

#include "render/shell.h"
#include "render/terminal.h"
#include "words.h"

#include <getopt.h>

enum {
    MAX_OPTIONS = 48,
    FIRST_LONG_ONLY = 256
};

const struct option_spec shared_options[] = {
    { "from", 0, "TIME", "start at this time (1.5s, 20ms), or at the first marker of this name" },
    { "to", 0, "TIME", "stop before this time or marker" },
    { "cap", 0, "N,N", "only these capabilities" },
    { "thread", 0, "ID|LABEL", "only this thread; a label may have * and ?; may be repeated" },
    { "json", 0, NULL, "print JSON" },
    { NULL },
};

enum status complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *escaped = terminal_escape_string(text, 0);
    fflush(stdout);
    fprintf(stderr, "evtrace: %s\n", escaped);
    return STATUS_USAGE;
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t size = strlen(b);
    g_autofree size_t *row = g_new(size_t, size + 1);
    for (size_t j = 0; j <= size; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t replaced = diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[size];
}

const char *nearest_word(const char *word, const char *const *candidates)
{
    const char *nearest = NULL;
    size_t least = 3 + strlen(word) / 4;
    for (; *candidates && strlen(word) < 256; candidates++) {
        size_t distance = edit_distance(word, *candidates);
        if (distance < least && distance < strlen(*candidates)) {
            least = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}

struct option_table {
    const struct option_spec *specs[MAX_OPTIONS];
    const char *names[MAX_OPTIONS + 1];
    struct option longs[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 3];
    int count;
};

static void add_options(struct option_table *table, const struct option_spec *specs)
{
    for (const struct option_spec *spec = specs; spec && spec->name; spec++) {
        g_assert(table->count < MAX_OPTIONS);
        table->specs[table->count] = spec;
        table->names[table->count] = spec->name;
        table->longs[table->count] =
            (struct option){ spec->name, spec->value != NULL, NULL,
                             spec->letter ? spec->letter : FIRST_LONG_ONLY + table->count };
        table->count++;
        g_strlcat(table->letters, (char[]){ spec->letter, spec->value ? ':' : '\0', '\0' },
                  sizeof table->letters);
    }
}

static GPtrArray *values_of(struct request *request, const char *name)
{
    GPtrArray *values = g_hash_table_lookup(request->given, name);
    if (!values)
        g_hash_table_insert(request->given, (char *)name, values = g_ptr_array_new());
    return values;
}

static bool refuse_option(const struct option_table *table, const struct command *command, int code,
                          const char *word)
{
    const char *nearest = nearest_word(word + strspn(word, "-"), table->names);
    if (code == ':')
        complain("%s needs a value", word);
    else if (nearest && g_str_has_prefix(word, "--"))
        complain("%s has no option %s; did you mean --%s?", command->name, word, nearest);
    else
        complain("%s has no option %s; see 'evtrace %s --help'", command->name, word, command->name);
    return false;
}

bool edge_lacks_unit(const char *text)
{
    return strspn(text, "0123456789.") == strlen(text) && strspn(text, "0.") < strlen(text);
}

static bool parse_edge(const struct request *request, const char *name, uint64_t *time_ns,
                       const char **marker)
{
    const char *text = option_text(request, name);
    if (!text)
        return true;
    if (edge_lacks_unit(text)) {
        complain("--%s %s needs a unit: ns, us, ms, s, min or h", name, text);
        return false;
    }
    if (!words_parse_duration(text, time_ns))
        *marker = text;
    return true;
}

static bool parse_selection(struct request *request)
{
    struct selection *selection = &request->selection;
    if (!parse_edge(request, "from", &selection->from_ns, &selection->from_marker) ||
        !parse_edge(request, "to", &selection->to_ns, &selection->to_marker))
        return false;
    if (selection->to_ns <= selection->from_ns) {
        complain("--to must be later than --from");
        return false;
    }
    g_autoptr(GPtrArray) caps = option_list(request, "cap");
    selection->caps = caps ? g_array_new(false, false, sizeof(uint64_t)) : NULL;
    for (guint i = 0; caps && i < caps->len; i++) {
        guint64 cap = 0;
        if (!g_ascii_string_to_unsigned(caps->pdata[i], 10, 0, EVT_NO_CAP - 1, &cap, NULL)) {
            complain("--cap takes capability numbers, such as 0,2; not '%s'", (char *)caps->pdata[i]);
            return false;
        }
        g_array_append_val(selection->caps, cap);
    }
    selection->threads = (GPtrArray *)option_values(request, "thread");
    request->json = option_given(request, "json");
    return true;
}

bool request_parse(struct request *request, const struct command *command, int argc, char **argv)
{
    static const struct option_spec help[] = { { "help", 'h', NULL, NULL }, { NULL } };
    *request = (struct request){
        command, g_ptr_array_new(),
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
        selection_everything(), .clock_fits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)
    };
    struct option_table table = { .letters = "-:" };
    add_options(&table, command->options);
    add_options(&table, command->reads_no_log ? NULL : shared_options);
    add_options(&table, help);

    GPtrArray *collecting = request->operands;
    optind = 0;
    for (int code = 0; (code = getopt_long(argc, argv, table.letters, table.longs, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return refuse_option(&table, command, code, argv[optind - 1]);
        if (code == 1) {
            g_ptr_array_add(collecting, optarg);
            if (command->reads_no_log && optarg[0] != '+')
                break;
            continue;
        }
        int index = 0;
        while (table.longs[index].val != code)
            index++;
        const struct option_spec *spec = table.specs[index];
        GPtrArray *values = values_of(request, spec->name);
        g_ptr_array_add(values, optarg);
        collecting = spec->value && g_str_has_suffix(spec->value, "...") ? values : request->operands;
    }
    for (; optind < argc; optind++)
        g_ptr_array_add(request->operands, argv[optind]);
    return parse_selection(request);
}

void request_release(struct request *request)
{
    g_ptr_array_unref(request->operands);
    g_hash_table_unref(request->clock_fits);
    g_hash_table_unref(request->given);
    if (request->selection.caps)
        g_array_unref(request->selection.caps);
}

const GPtrArray *option_values(const struct request *request, const char *name)
{
    return g_hash_table_lookup(request->given, name);
}

bool option_given(const struct request *request, const char *name)
{
    return option_values(request, name) != NULL;
}

const char *option_text(const struct request *request, const char *name)
{
    const GPtrArray *values = option_values(request, name);
    return values ? values->pdata[values->len - 1] : NULL;
}

GPtrArray *option_list(const struct request *request, const char *name)
{
    const GPtrArray *values = option_values(request, name);
    GPtrArray *list = values ? g_ptr_array_new_with_free_func(g_free) : NULL;
    for (guint i = 0; values && i < values->len; i++) {
        g_auto(GStrv) words = g_strsplit(values->pdata[i], ",", -1);
        for (char **word = words; *word; word++)
            g_ptr_array_add(list, g_strdup(g_strstrip(*word)));
    }
    return list;
}

bool option_count(const struct request *request, const char *name, uint64_t *value)
{
    const char *text = option_text(request, name);
    if (!text || g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, value, NULL))
        return true;
    complain("--%s takes a whole number, not '%s'", name, text);
    return false;
}

bool option_choice(const struct request *request, const char *name, int *value)
{
    const char *text = option_text(request, name);
    const struct option_spec *spec = request->command->options;
    while (strcmp(spec->name, name) != 0)
        spec++;
    g_auto(GStrv) words = g_strsplit(spec->value, "|", -1);
    for (int i = 0; text && words[i]; i++) {
        if (g_ascii_strcasecmp(words[i], text) == 0) {
            *value = i;
            return true;
        }
    }
    if (text)
        complain("--%s takes %s, not '%s'", name, spec->value, text);
    return !text;
}

char *request_log_words(const struct request *request)
{
    static const char *const filters[] = { "cap", "thread" };
    GString *words = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
        const GPtrArray *values = option_values(request, filters[i]);
        for (guint j = 0; values && j < values->len; j++) {
            g_string_append_printf(words, " --%s", filters[i]);
            shell_add_word(words, values->pdata[j]);
        }
    }
    for (guint i = 0; i < request->operands->len; i++)
        shell_add_path(words, request->operands->pdata[i]);
    return g_string_free(g_string_erase(words, 0, 1), false);
}

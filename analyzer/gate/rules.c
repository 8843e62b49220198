#include "gate/rules.h"

#include "cli/command.h"
#include "gate/textfile.h"
#include "words.h"

#include <math.h>

static const struct {
    const char *word;
    unsigned accepted;
} operators[] = {
    { "<=", RULE_BELOW | RULE_EQUAL },
    { ">=", RULE_ABOVE | RULE_EQUAL },
    { "==", RULE_EQUAL },
    { "!=", RULE_BELOW | RULE_ABOVE },
    { "≤", RULE_BELOW | RULE_EQUAL },
    { "≥", RULE_ABOVE | RULE_EQUAL },
    { "<", RULE_BELOW },
    { ">", RULE_ABOVE },
    { "=", RULE_EQUAL },
};

static const char *const scope_words[] = { "thread", "from", "to", "span", NULL };

static void free_rule(void *pointer)
{
    struct rule *rule = pointer;
    g_free(rule->text);
    g_free(rule->origin);
    for (int word = 0; word < SCOPE_LIMIT; word++)
        g_free(rule->scope[word]);
    g_free(rule);
}

GPtrArray *rules_create(void)
{
    return g_ptr_array_new_with_free_func(free_rule);
}

G_GNUC_PRINTF(2, 3) static bool refuse(const struct rule *rule, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    complain("%s%s%s", rule->origin ? rule->origin : "", rule->origin ? ": " : "", reason);
    return false;
}

static bool is_space(const char *at)
{
    return g_unichar_isspace(g_utf8_get_char(at));
}

static bool at_end(const char **at)
{
    while (is_space(*at))
        *at = g_utf8_next_char(*at);
    return **at == '\0' || **at == '#';
}

/* Up to a space, a comment or one of `stops`. */
static char *take_word(const char **at, const char *stops)
{
    at_end(at);
    const char *start = *at;
    while (**at && **at != '#' && !is_space(*at) && !g_utf8_strchr(stops, -1, g_utf8_get_char(*at)))
        *at = g_utf8_next_char(*at);
    return g_strndup(start, (size_t)(*at - start));
}

static int find_scope_word(const char *word)
{
    for (int i = 0; scope_words[i]; i++)
        if (g_ascii_strcasecmp(word, scope_words[i]) == 0)
            return i;
    return -1;
}

/* A number's unit may stand apart from it. */
static char *take_quantity(const char **at)
{
    g_autofree char *number = take_word(at, "");
    const char *after = *at;
    g_autofree char *next = take_word(&after, "");
    bool is_unit = *number && strspn(number, "0123456789.") == strlen(number) && !g_ascii_isdigit(*next) &&
                   find_scope_word(next) < 0 && g_ascii_strcasecmp(next, "in") != 0;
    *at = is_unit ? after : *at;
    return g_strconcat(number, is_unit ? next : "", NULL);
}

/* NULL when a quote is left open. */
static char *take_name(const char **at)
{
    if (at_end(at) || !strchr("\"'", **at))
        return take_quantity(at);
    const char *start = *at + 1;
    const char *end = strchr(start, **at);
    *at = end ? end + 1 : *at;
    return end ? g_strndup(start, (size_t)(end - start)) : NULL;
}

static bool parse_number(const char *text, const char *suffix, double *number)
{
    char *end = NULL;
    *number = g_ascii_strtod(text, &end);
    return end > text && strcmp(end, suffix) == 0 && isfinite(*number) && *number >= 0;
}

static bool parse_limit(struct rule *rule, const char *text)
{
    const struct metric_spec *spec = rule->metric->spec;
    bool is_size = spec->unit == UNIT_BYTES || spec->unit == UNIT_BYTES_PER_S;
    bool is_rate = spec->unit == UNIT_BYTES_PER_S && g_str_has_suffix(text, "/s");
    g_autofree char *size = g_strndup(text, strlen(text) - (is_rate ? 2 : 0));
    uint64_t whole = 0;
    if (strchr(text, ','))
        return refuse(rule, "'%s' is ambiguous: write a point for decimals, and nothing between thousands",
                      text);
    if (parse_number(text, "", &rule->limit))
        return spec->unit != UNIT_SHARE || rule->limit <= 1 ||
               refuse(rule, "%s is a share from 0 to 1; did you mean %s%%?", spec->name, text);
    if (spec->unit == UNIT_SHARE && parse_number(text, "%", &rule->limit)) {
        rule->limit /= 100;
        return true;
    }
    if ((spec->unit == UNIT_NS && words_parse_duration(text, &whole)) ||
        (is_size && words_parse_size(size, &whole))) {
        rule->limit = (double)whole;
        return true;
    }
    return refuse(rule, "%s takes %s, not '%s'", spec->name,
                  spec->unit == UNIT_NS      ? "a time in ns, us, ms, s, min or h"
                  : is_size                  ? "a size in B, KiB, MiB or GiB"
                  : spec->unit == UNIT_SHARE ? "a share, such as 0.25 or 25%"
                                             : "a plain number",
                  text);
}

static bool parse_scope(struct rule *rule, const char **at, GString *text)
{
    g_autofree char *word = take_word(at, "");
    if (g_ascii_strcasecmp(word, "in") == 0) {
        g_free(word);
        word = take_word(at, "");
    }
    int scope = find_scope_word(word);
    if (scope < 0)
        return refuse(
            rule,
            "after the limit may come 'in thread LABEL', 'in span NAME', 'from TIME' and 'to TIME', "
            "not '%s'; put quotes around a name with spaces",
            word);
    if (rule->scope[scope])
        return refuse(rule, "'%s' is given twice", word);
    const char *name = rule->scope[scope] = take_name(at);
    if (!name || !*name)
        return refuse(rule, name ? "'%s' needs something after it" : "the quote after '%s' is not closed",
                      word);
    bool is_edge = scope == SCOPE_FROM || scope == SCOPE_TO;
    if (is_edge && edge_lacks_unit(name))
        return refuse(rule, "'%s %s' needs a unit: ns, us, ms, s, min or h", word, name);
    const char *quote = strpbrk(name, " \t#") ? "\"" : "";
    g_string_append_printf(text, " %s%s %s%s%s", is_edge ? "" : "in ", scope_words[scope], quote, name,
                           quote);
    return true;
}

static bool scope_is_sound(const struct rule *rule)
{
    struct selection window = selection_everything();
    rule_window(rule, &window);
    if (window.to_ns <= window.from_ns)
        return refuse(rule, "'to' must be later than 'from'");
    if (rule->scope[SCOPE_SPAN] && rule->metric->subject != SUBJECT_SPAN)
        return refuse(rule,
                      "%s is not measured by span; those that are begin with 'span.', such as span.p99_ns, "
                      "span.gc_ns and span.runnable_ns",
                      rule->metric->spec->name);
    return true;
}

static bool parse_rule(struct rule *rule, const char *at)
{
    g_autofree char *name = take_word(&at, "<>=!≤≥");
    if (!(rule->metric = catalogue_find(name))) {
        g_autofree char *refusal = catalogue_refusal(name);
        return refuse(rule, "%s",
                      *name ? refusal : "a rule begins with a metric, as in 'gc.sync.max_ns < 10ms'");
    }
    at_end(&at);
    size_t i = 0;
    while (i < G_N_ELEMENTS(operators) && !g_str_has_prefix(at, operators[i].word))
        i++;
    if (i == G_N_ELEMENTS(operators))
        return refuse(rule, "%s needs one of <, <=, >, >=, == and != after it, and then a limit", name);
    at += strlen(operators[i].word);
    rule->accepted = operators[i].accepted;
    g_autofree char *limit = take_quantity(&at);
    if (!parse_limit(rule, limit))
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s %s %s", rule->metric->spec->name, operators[i].word, limit);
    while (!at_end(&at))
        if (!parse_scope(rule, &at, text))
            return false;
    rule->text = g_strdup(text->str);
    return scope_is_sound(rule);
}

bool rules_parse(GPtrArray *rules, const char *text, const char *path)
{
    if (!g_utf8_validate(text, -1, NULL))
        return !complain("the rule '%s' is not UTF-8 text", text);
    for (size_t number = 1; *text; number++) {
        g_autofree char *line = g_strndup(text, strcspn(text, "\r\n"));
        text += strlen(line);
        text += g_str_has_prefix(text, "\r\n") ? 2 : *text != '\0';
        const char *at = line;
        if (at_end(&at))
            continue;
        struct rule *rule = g_new0(struct rule, 1);
        rule->origin = path ? g_strdup_printf("%s:%zu", path, number) : NULL;
        g_ptr_array_add(rules, rule);
        if (!parse_rule(rule, at))
            return false;
    }
    return true;
}

bool rules_read(GPtrArray *rules, const char *path)
{
    g_autofree char *text = textfile_read(path);
    guint before = rules->len;
    return text && rules_parse(rules, text, path) &&
           (rules->len > before || !complain("%s holds no rule", path));
}

bool rule_accepts(const struct rule *rule, struct value value)
{
    double number = value_number(value);
    /* A ratio is equal to a limit that differs from it only by rounding. */
    bool is_equal = fabs(number - rule->limit) <= (value.kind == VALUE_REAL ? 1e-11 * rule->limit : 0);
    return rule->accepted & (is_equal ? RULE_EQUAL : number < rule->limit ? RULE_BELOW : RULE_ABOVE);
}

void rule_window(const struct rule *rule, struct selection *selection)
{
    const char *from = rule->scope[SCOPE_FROM];
    const char *to = rule->scope[SCOPE_TO];
    if (from && !words_parse_duration(from, &selection->from_ns))
        selection->from_marker = from;
    if (to && !words_parse_duration(to, &selection->to_ns))
        selection->to_marker = to;
}

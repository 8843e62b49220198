#include "render/terminal.h"

#include "escape.h"
#include "results/units.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum {
    MAX_CELL_WIDTH = 60,
    MAX_LAST_CELL_WIDTH = 160,
    MAX_FACT_WIDTH = 400,
    GAP = 2
};

static size_t char_width(const char *at)
{
    gunichar code = g_utf8_get_char(at);
    return code < 0x80 ? 1 : g_unichar_iszerowidth(code) ? 0 : g_unichar_iswide(code) ? 2 : 1;
}

size_t terminal_text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += char_width(text);
    return width;
}

char *terminal_escape(evlog_text text, size_t max_width)
{
    char *escaped = g_malloc(ESCAPE_BOUND(text.size));
    *escape_terminal(escaped, text.data, text.size, false) = '\0';
    if (max_width == 0 || terminal_text_width(escaped) <= max_width)
        return escaped;
    char *end = escaped;
    for (size_t width = 3; width + char_width(end) <= max_width; end = g_utf8_next_char(end))
        width += char_width(end);
    g_strlcpy(end, "...", MIN(max_width, 3) + 1);
    return escaped;
}

char *terminal_escape_string(const char *string, size_t max_width)
{
    return terminal_escape(value_string(string).text, max_width);
}

void terminal_pad(FILE *out, const char *text, size_t width, bool to_right)
{
    int padding = (int)(width - MIN(width, terminal_text_width(text)));
    fprintf(out, "%*s%s%*s", to_right ? padding : 0, "", text, to_right ? 0 : padding, "");
}

size_t terminal_width(FILE *out)
{
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        return size.ws_col;
    guint64 columns = 100;
    if (g_getenv("COLUMNS"))
        g_ascii_string_to_unsigned(g_getenv("COLUMNS"), 10, 1, 10000, &columns, NULL);
    return columns ? columns : 100;
}

bool terminal_has_unicode(void)
{
    static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *locale = g_getenv(variables[i]);
        if (locale && *locale)
            return strcasestr(locale, "utf") != NULL;
    }
    return true;
}

bool terminal_has_colour(FILE *out)
{
    const char *refusal = g_getenv("NO_COLOR");
    return isatty(fileno(out)) && !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void terminal_paragraph(FILE *out, const char *text, size_t indent)
{
    g_autofree char *escaped = terminal_escape_string(text, 0);
    g_auto(GStrv) words = g_strsplit(escaped, " ", -1);
    size_t limit = MIN(terminal_width(out), 110);
    size_t column = 0;
    for (char **word = words; *word; word++) {
        size_t width = terminal_text_width(*word);
        if (column > indent && column + 1 + width > limit) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (word > words) {
            fputc(' ', out);
            column++;
        }
        fputs(*word, out);
        column += width;
    }
    fputc('\n', out);
}

static char *cell_text(enum unit unit, struct value value, size_t max_width)
{
    return value.kind == VALUE_TEXT ? terminal_escape(value.text, max_width)
                                    : g_strdup(units_format(unit, value).text);
}

bool terminal_shows_column(const struct table *table, size_t column)
{
    for (size_t row = 0; table->columns[column].title && row < table_rows(table); row++)
        if (table_cell(table, row, column).kind != VALUE_ABSENT)
            return true;
    return false;
}

static void print_table(FILE *out, const struct table *table, int indent)
{
    size_t rows = table_rows(table) + 1;
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autofree size_t *widths = g_new0(size_t, table->column_count);
    g_autofree bool *to_right = g_new0(bool, table->column_count);
    size_t shown = 0;
    for (size_t column = 0; column < table->column_count; column++) {
        if (!terminal_shows_column(table, column))
            continue;
        const struct column *spec = &table->columns[column];
        /* A long text in the last column pushes nothing aside. */
        size_t max_width = column + 1 == table->column_count ? MAX_LAST_CELL_WIDTH : MAX_CELL_WIDTH;
        for (size_t row = 0; row < rows; row++) {
            char *text = row ? cell_text(spec->unit, table_cell(table, row - 1, column), max_width)
                             : g_strdup(spec->title);
            widths[shown] = MAX(widths[shown], terminal_text_width(text));
            g_ptr_array_add(texts, text);
        }
        to_right[shown++] = spec->unit != UNIT_TEXT;
    }
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < shown; column++) {
            bool ends_line = column + 1 == shown && !to_right[column];
            fprintf(out, "%*s", column ? GAP : indent, "");
            terminal_pad(out, texts->pdata[column * rows + row], ends_line ? 0 : widths[column],
                         to_right[column]);
        }
        fputc('\n', out);
    }
    if (table->rows_left_out)
        fprintf(out, "%*s... and %s more\n", indent, "", units_count(table->rows_left_out).text);
}

static bool is_line(const struct item *item)
{
    return (item->kind == ITEM_METRIC || item->kind == ITEM_FACT) && item->fact.title;
}

static void print_heading(FILE *out, const char *heading, bool is_first)
{
    g_autofree char *escaped = terminal_escape_string(heading, 0);
    bool colour = terminal_has_colour(out);
    fprintf(out, "%s%s%s%s\n", is_first ? "" : "\n", colour ? "\033[1m" : "", escaped,
            colour ? "\033[0m" : "");
}

static void print_line(FILE *out, const struct item *item, size_t label_width, int indent)
{
    g_autofree char *text = cell_text(item->fact.unit, item->value, MAX_FACT_WIDTH);
    fprintf(out, "%*s%-*s%s", indent, "", (int)(label_width + GAP), item->fact.title, text);
    if (item->fact.unit == UNIT_BYTES && value_number(item->value) >= 1000)
        fprintf(out, " (%s bytes)", units_format(UNIT_COUNT, item->value).text);
    fputc('\n', out);
}

void terminal_results(FILE *out, const struct results *results)
{
    const struct item *items = (const struct item *)(void *)results->items->data;
    size_t label_width = 0;
    for (guint i = 0; i < results->items->len; i++)
        if (is_line(&items[i]))
            label_width = MAX(label_width, strlen(items[i].fact.title));

    /* A heading waits for something to stand under it. */
    const char *heading = NULL;
    const struct item *previous = NULL;
    int indent = 0;
    for (guint i = 0; i < results->items->len; i++) {
        const struct item *item = &items[i];
        if (item->kind == ITEM_HEADING)
            heading = item->text;
        if (!is_line(item) && item->kind != ITEM_PARAGRAPH &&
            (item->kind != ITEM_TABLE || table_rows(item->table) == 0 || item->table->is_quiet))
            continue;
        if (item->kind == ITEM_TABLE && item->table->title)
            heading = item->table->title;
        if (heading) {
            print_heading(out, heading, !previous);
            indent = GAP;
        } else if (previous && !(is_line(item) && is_line(previous))) {
            fputc('\n', out);
        }
        if (item->kind == ITEM_TABLE)
            print_table(out, item->table, indent);
        else if (item->kind == ITEM_PARAGRAPH)
            terminal_paragraph(out, item->text, 0);
        else
            print_line(out, item, label_width, indent);
        heading = NULL;
        previous = item;
    }
    for (guint i = 0; i < results->notes->len; i++) {
        g_autofree char *note = g_strconcat("Note: ", results->notes->pdata[i], NULL);
        fputs(i == 0 && previous ? "\n" : "", out);
        terminal_paragraph(out, note, 6);
    }
}

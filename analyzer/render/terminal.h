/* Results as aligned text. A log's text is escaped here, so that it cannot act on a terminal. */
#ifndef RENDER_TERMINAL_H
#define RENDER_TERMINAL_H

#include "results/results.h"

#include <stdio.h>

void terminal_results(FILE *out, const struct results *results);
/* A column shows when it has a title and some value. */
bool terminal_shows_column(const struct table *table, size_t column);

/* Escaped, and cut with "..." to at most `max_width` columns unless that is 0. The caller frees it. */
char *terminal_escape(evlog_text text, size_t max_width);
char *terminal_escape_string(const char *string, size_t max_width);

/* Of text that is already escaped. */
size_t terminal_text_width(const char *text);
void terminal_pad(FILE *out, const char *text, size_t width, bool to_right);

/* Raw prose, escaped and wrapped to the terminal, each line after the first indented. */
void terminal_paragraph(FILE *out, const char *text, size_t indent);

/* The terminal's width; else $COLUMNS; else 100. */
size_t terminal_width(FILE *out);
/* False when the locale names another character set. */
bool terminal_has_unicode(void);
/* Only on a terminal, and not under NO_COLOR. */
bool terminal_has_colour(FILE *out);

#endif

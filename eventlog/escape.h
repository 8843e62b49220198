/* Numbers and untrusted bytes as printable text. Each function appends at `out` and returns the new end.
 * None allocates or reads the locale, so all are safe in a signal handler. */
#ifndef ESCAPE_H
#define ESCAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Room for any escaped form of `size` bytes. */
#define ESCAPE_BOUND(size) (6 * (size_t)(size) + 16)

/* These may write up to 8 bytes past the end that they return. */
char *escape_decimal(char *out, uint64_t value);
char *escape_hex(char *out, uint64_t value);
/* Nanoseconds as seconds with nine decimals, right-aligned to at least 14 columns. */
char *escape_seconds(char *out, uint64_t ns);

/* For a terminal: control codes, direction overrides, backslashes and invalid UTF-8 become \n, \x1b and so
 * on, and with `quoted` so do double quotes. */
char *escape_terminal(char *out, const char *text, size_t size, bool quoted);

/* A JSON string that is also safe inside <script>, or {"hex":"..."} when the bytes are not UTF-8. */
char *escape_json(char *out, const char *text, size_t size);

#endif

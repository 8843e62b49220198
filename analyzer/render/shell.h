/* Command lines that can be pasted into a shell. Each word is added after a space. */
#ifndef RENDER_SHELL_H
#define RENDER_SHELL_H

#include <glib.h>

void shell_add_word(GString *line, const char *word);
/* It never reads as an option. */
void shell_add_path(GString *line, const char *path);

#endif

#include "render/shell.h"

void shell_add_word(GString *line, const char *word)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+.,/:@";
    g_autofree char *quoted = *word && !word[strspn(word, plain)] ? NULL : g_shell_quote(word);
    g_string_append_printf(line, " %s", quoted ? quoted : word);
}

void shell_add_paths(GString *line, const GPtrArray *paths)
{
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autofree char *operand = g_strconcat(path[0] == '-' && path[1] ? "./" : "", path, NULL);
        shell_add_word(line, operand);
    }
}

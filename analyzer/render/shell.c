#include "render/shell.h"

static gboolean is_printable(const char *word)
{
    if (!g_utf8_validate(word, -1, NULL))
        return FALSE;
    while (*word && g_unichar_isprint(g_utf8_get_char(word)))
        word = g_utf8_next_char(word);
    return !*word;
}

void shell_add_word(GString *line, const char *word)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+.,/:@";
    if (is_printable(word)) {
        g_autofree char *quoted = *word && !word[strspn(word, plain)] ? NULL : g_shell_quote(word);
        g_string_append_printf(line, " %s", quoted ? quoted : word);
        return;
    }
    g_string_append(line, " $'");
    for (; *word; word++)
        g_string_append_printf(line, strchr(plain, *word) ? "%c" : "\\%03o", (unsigned char)*word);
    g_string_append_c(line, '\'');
}

void shell_add_path(GString *line, const char *path)
{
    g_autofree char *operand = g_strconcat(path[0] == '-' && path[1] ? "./" : "", path, NULL);
    shell_add_word(line, operand);
}

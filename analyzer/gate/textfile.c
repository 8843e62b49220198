#include "gate/textfile.h"

#include "cli/command.h"

#include <errno.h>

enum {
    MAX_MEBIBYTES = 16
};

char *textfile_read(const char *path)
{
    size_t limit = (size_t)MAX_MEBIBYTES << 20;
    char *text = g_malloc(limit + 2);
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    size_t size = file ? fread(text, 1, limit + 1, file) : 0;
    int fault = !file || ferror(file) ? errno : 0;
    if (file && file != stdin)
        fclose(file);
    text[size] = '\0';
    char *kept = NULL;
    if (fault)
        complain("%s: %s", path, g_strerror(fault));
    else if (size > limit)
        complain("%s is larger than %d MiB", path, MAX_MEBIBYTES);
    else if (!g_utf8_validate_len(text, size, NULL))
        complain("%s is not UTF-8 text; save it as that", path);
    else
        kept = g_strdup(text + (g_str_has_prefix(text, "\xEF\xBB\xBF") ? 3 : 0));
    g_free(text);
    return kept;
}

/* The +trace flags, as $EVTRACE would give them, and as single words. */
#include "fuzz.h"

#include "flags.h"

#include <stdlib.h>
#include <string.h>

/* A refusal must say why, and whatever is accepted must end within its buffer. */
static void check(struct options *options, bool parsed)
{
    if (parsed && flags_check(options)) {
        flags_classes(options);
        if (!memchr(options->out, '\0', sizeof options->out))
            abort();
    } else if (!options->error[0] || !memchr(options->error, '\0', sizeof options->error)) {
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size);
    struct options options = { 0 };
    check(&options, flags_parse_words(&options, text));
    options = (struct options){ 0 };
    if (flags_is_ours(text))
        check(&options, flags_parse(&options, text));
    free(text);
    return 0;
}

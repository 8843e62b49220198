#include "recorder.h"

#include "evtrace_events.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

/* Tells the recorder and its adapter that a program has a tracer, even when it is static and stripped. */
_Static_assert(sizeof EVT_NOTE_NAME == 8, "the note's first word");
__asm__(".pushsection .note.evtrace, \"a\", %note\n"
        ".balign 4\n"
        ".long 8, 0, 1\n"
        ".asciz \"" EVT_NOTE_NAME "\"\n"
        ".popsection");

bool recorder_is_present(void)
{
    return secure_getenv(EVT_RECORD_VARIABLE) != NULL;
}

static int open_in_folder(const char *name, int flags)
{
    const char *folder = secure_getenv(EVT_RECORD_VARIABLE);
    char path[PATH_MAX];
    if (!folder || snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX)
        return -1;
    return open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
}

bool recorder_claim(const char *out)
{
    char name[32];
    snprintf(name, sizeof name, "%" PRIx64, (uint64_t)XXH3_64bits(out, strlen(out)));
    int fd = open_in_folder(name, O_EXCL);
    return fd >= 0 && close(fd) == 0;
}

void recorder_list(const char *log_path)
{
    int fd = open_in_folder(EVT_RECORD_LIST, O_APPEND);
    if (fd < 0)
        return;
    (void)!write(fd, log_path, strlen(log_path) + 1);
    close(fd);
}

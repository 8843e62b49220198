/* Switches on a GHC program's own eventlog.
 *
 * $GHCRTS cannot simply be set, since a GHC program built without eventlog support refuses to start with -l.
 * So the runtime's own getenv("GHCRTS") is answered here, once its file is seen to have that support.
 */
#include "adapter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int log_fd = -1;

struct search {
    uintptr_t inside;
    const char *text;
};

static int search_object(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    const struct search *search = data;
    bool is_the_one = false;
    const ElfW(Phdr) *end = object->dlpi_phdr + object->dlpi_phnum;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < end; segment++)
        is_the_one |= segment->p_type == PT_LOAD &&
                      search->inside - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; is_the_one && segment < end; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((const void *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz, search->text,
                   strlen(search->text)))
            return 1;
    return 0;
}

static bool caller_has(uintptr_t caller, const char *text)
{
    return dl_iterate_phdr(search_object, &(struct search){ caller, text });
}

/* A forked GHC program opens the same name again, which would wipe its parent's log. */
static void discard_in_child(void)
{
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup3(null, log_fd, O_CLOEXEC);
    close(null);
}

/* An empty log of ours chooses the name, claims it and tells `record`. GHC then writes over it. */
static bool reserve_log(void)
{
    char path[PATH_MAX] = "";
    evt_start(NULL, NULL);
    snprintf(path, sizeof path, "%s", evt_log_path() ? evt_log_path() : "");
    evt_stop();
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    log_fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return log_fd >= 0 && pthread_atfork(NULL, NULL, discard_in_child) == 0;
}

static char *with_eventlog(char *given, uintptr_t caller)
{
    /* These are lines of the runtime's usage text. */
    if (process_state != PROCESS_DORMANT || !caller_has(caller, "Indicates run time system options follow"))
        return given;
    if (!caller_has(caller, "Send binary eventlog to")) {
        dprintf(STDERR_FILENO,
                "evtrace: %s was linked without GHC's -eventlog, so only its OS threads are recorded\n",
                program_invocation_short_name);
        return given;
    }
    process_pass_over();
    /* GHC cannot take a path with a space in it, so it gets a descriptor. Options of the user's come last. */
    char *options = NULL;
    if (!reserve_log() || asprintf(&options, "-l -ol/proc/self/fd/%d %s", log_fd, given ? given : "") < 0)
        return given;
    return options;
}

/* Not through dlsym(), since allocators call this while they start. */
EVT_PUBLIC char *getenv(const char *name)
{
    size_t size = strlen(name);
    char *value = NULL;
    for (char **entry = environ; size > 0 && entry && *entry && !value; entry++)
        if (**entry == *name && strncmp(*entry, name, size) == 0 && (*entry)[size] == '=')
            value = *entry + size + 1;
    return strcmp(name, "GHCRTS") == 0 ? with_eventlog(value, CALLER()) : value;
}

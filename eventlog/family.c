#include "family.h"

#include "header.h"
#include "part.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOG_SUFFIX ".evlog"
#define PART_WORD "part"

static bool note_process(void *context, const struct evlog_process *process)
{
    struct kin *kin = context;
    if (kin->header_end == 0)
        *kin =
            (struct kin){ .pid = process->pid, .wall_ns = process->wall_ns, .start_ns = process->start_ns };
    kin->header_end = 1;
    return true;
}

static bool pass_type(void *context, uint32_t tag, const struct type_spec *spec)
{
    (void)context;
    (void)tag;
    (void)spec;
    return true;
}

bool family_identify(int fd, struct kin *kin)
{
    uint8_t frame[FORMAT_FRAME_SIZE + FORMAT_MAX_HEAD];
    ssize_t size = pread(fd, frame, sizeof frame, FORMAT_PREAMBLE_SIZE);
    struct part part;
    if (size < 0 || !part_parse(frame, (size_t)size, &part) || part.type != PART_HEADER)
        return false;
    uint8_t run_id[FORMAT_RUN_ID_SIZE] = { 0 };
    uint64_t end = FORMAT_PREAMBLE_SIZE + part_size(&part);
    uint8_t *body = malloc(part.body_size + 1);
    kin->header_end = 0;
    bool whole = body && pread(fd, body, part.body_size, (off_t)(end - part.body_size)) == part.body_size &&
                 part_body_is_whole(&part, body) &&
                 !header_unpack(body, part.body_size,
                                &(struct header_visitor){ kin, note_process, pass_type }, run_id) &&
                 kin->header_end > 0;
    free(body);
    memcpy(kin->run_id, run_id, sizeof run_id);
    kin->header_end = end;
    return whole;
}

static size_t stem_size(const char *log)
{
    size_t size = strlen(log);
    size_t suffix = strlen(LOG_SUFFIX);
    return size > suffix && strcmp(log + size - suffix, LOG_SUFFIX) == 0 ? size - suffix : size;
}

const char *family_name(char out[FAMILY_PATH_SIZE], const char *log, const char *word, int digits,
                        uint64_t number)
{
    size_t stem = stem_size(log);
    snprintf(out, FAMILY_PATH_SIZE, "%.*s.%s%0*" PRIu64 "%s", (int)stem, log, word, digits, number,
             log + stem);
    return out;
}

const char *family_part_name(char out[FAMILY_PATH_SIZE], const char *log, uint64_t number)
{
    return family_name(out, log, PART_WORD, 6, number);
}

const char *family_ring_name(char out[FAMILY_PATH_SIZE], const char *log, uint64_t number)
{
    snprintf(out, FAMILY_PATH_SIZE, "%s.ring%u", log, (unsigned)(number % FAMILY_RING_FILES));
    return out;
}

void family_list_parts(const char *log, void (*visit)(void *context, uint64_t number), void *context)
{
    char path[FAMILY_PATH_SIZE];
    const char *name = strrchr(log, '/') + 1;
    size_t number_at = stem_size(name) + strlen("." PART_WORD);
    snprintf(path, sizeof path, "%.*s", (int)(name - log), log);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        uint64_t number =
            strlen(entry->d_name) > number_at ? strtoull(entry->d_name + number_at, NULL, 10) : 0;
        if (number > 0 && strcmp(family_part_name(path, name, number), entry->d_name) == 0)
            visit(context, number);
    }
    closedir(folder);
}

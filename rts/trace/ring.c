#include "ring.h"

#include "opening.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LOST_AT = FORMAT_FRAME_SIZE + 24 /* in a block's part */
};

struct joining {
    struct logfile log;
    struct checkpoints index;
    struct held files[ROTATION_SEGMENTS];
    /* Each file counts a stream's losses from its own start. */
    struct losses {
        uint64_t earlier;
        uint64_t latest;
    } streams[FORMAT_MAX_STREAMS];
};

/* False for a block that only tells where its stream stood at the file's start, which is left out. */
static bool carry_losses(struct joining *joining, uint8_t *bytes, const struct part *part, uint64_t start_ns)
{
    struct cursor in = cursor_over(bytes + FORMAT_FRAME_SIZE, part->head_size);
    struct block_head head;
    if (!block_parse_head(&in, &head) || (head.slots == 0 && head.last_ns < start_ns))
        return false;
    struct losses *losses = &joining->streams[head.stream];
    losses->latest = losses->earlier + head.lost;
    if (losses->earlier > 0) {
        put_le(bytes + LOST_AT, losses->latest, 8);
        part_seal(bytes, PART_BLOCK, part->head_size, part->body_size);
    }
    return true;
}

/* Copies the parts between a file's header and its end. */
static bool append_file(struct joining *joining, struct sealer *sealer, struct held *file,
                        const struct segment *segment)
{
    uint64_t offset = segment->first_part;
    uint8_t *bytes = sealer->out;
    for (struct part part;; offset += part_size(&part)) {
        int fd = held_fd(file);
        ssize_t size = pread(fd, bytes, FORMAT_FRAME_SIZE + FORMAT_MAX_HEAD, (off_t)offset);
        if (size <= 0)
            return size == 0;
        errno = EIO;
        if (!part_parse(bytes, (size_t)size, &part) || part_size(&part) > sizeof sealer->out ||
            pread(fd, bytes, part_size(&part), (off_t)offset) != (ssize_t)part_size(&part))
            return false;
        if (part.type == PART_END)
            return true;
        struct cursor head = cursor_over(bytes + FORMAT_FRAME_SIZE, part.head_size);
        struct mark mark = part.type == PART_MARK ? part_get_mark(&head) : (struct mark){ 0 };
        if (mark.flags & MARK_CHECKPOINT)
            checkpoints_add(&joining->index, mark, joining->log.size);
        if (part.type == PART_BLOCK && !carry_losses(joining, bytes, &part, segment->start_ns))
            continue;
        if (!logfile_write(&joining->log, bytes, part_size(&part), 0))
            return false;
    }
}

/* Opens the files from the newest back, as far as they are still there. Returns the oldest one's number. */
static uint64_t open_files(struct joining *joining, struct rotation *rotation)
{
    uint64_t number = rotation->number;
    for (; number > 0 && rotation->number - number < ROTATION_SEGMENTS; number--) {
        char path[FAMILY_PATH_SIZE];
        struct held *file = &joining->files[number % ROTATION_SEGMENTS];
        if (!held_open(file,
                       number == rotation->number ? rotation->path
                                                  : family_ring_name(path, rotation->path, number),
                       O_RDONLY) ||
            file->identity.st_ino != rotation_segment(rotation, number)->inode)
            break;
    }
    return number + 1;
}

static bool write_joined(struct joining *joining, struct session *session, struct mark end)
{
    struct rotation *rotation = &session->flusher.rotation;
    struct sealer *sealer = session->flusher.sealer;
    uint64_t oldest = open_files(joining, rotation);
    errno = ENOENT;
    if (oldest > rotation->number ||
        !opening_write_header(session, &joining->log, rotation_segment(rotation, oldest)))
        return false;
    for (uint64_t number = oldest; number <= rotation->number; number++) {
        if (!append_file(joining, sealer, &joining->files[number % ROTATION_SEGMENTS],
                         rotation_segment(rotation, number)))
            return false;
        for (uint32_t id = 0; id < sealer->stream_limit; id++)
            joining->streams[id].earlier = joining->streams[id].latest;
    }
    end.time_ns = MAX_OF(end.time_ns, sealer->latest_ns);
    return logfile_write(&joining->log, sealer->out, part_put_end(sealer->out, end, &joining->index), 0);
}

/* The result appears at `path` whole or not at all. Sets errno on failure. */
static bool join(struct session *session, const char *path, struct mark end)
{
    struct joining *joining = os_map(sizeof *joining);
    if (!joining)
        return false;
    bool joined = logfile_create_draft(&joining->log, session->flusher.rotation.path) &&
                  write_joined(joining, session, end) && rename(joining->log.file.path, path) == 0;
    int error = errno;
    held_unlink(&joining->log.file);
    logfile_close(&joining->log, false);
    for (size_t i = 0; i < ROTATION_SEGMENTS; i++)
        held_close(&joining->files[i]);
    munmap(joining, sizeof *joining);
    errno = error;
    return joined;
}

const char *ring_dump_name(const struct session *session, uint32_t number, char out[FAMILY_PATH_SIZE])
{
    return family_name(out, session->flusher.rotation.path, "dump", 1, number);
}

uint32_t ring_dump(struct session *session, uint64_t end_ns)
{
    char path[FAMILY_PATH_SIZE];
    uint32_t *number = &session->flusher.dumps.last_number;
    struct stat taken;
    while (lstat(ring_dump_name(session, ++*number, path), &taken) == 0)
        ;
    if (join(session, path, (struct mark){ end_ns, END_CONTINUES }))
        return *number;
    os_warn("cannot write %s: %s", path, strerror(errno));
    return 0;
}

void ring_finish(struct session *session, uint64_t end_ns)
{
    const struct rotation *rotation = &session->flusher.rotation;
    if (rotation->number == 1 || !join(session, rotation->path, (struct mark){ end_ns, 0 }))
        return;
    char path[FAMILY_PATH_SIZE];
    for (uint64_t number = 1; number < MIN_OF(rotation->number, ROTATION_SEGMENTS); number++)
        unlink(family_ring_name(path, rotation->path, number));
}

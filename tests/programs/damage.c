/* damage cuts|flips|survive LOG: reads a log cut at every byte, or with 1,000 single bits flipped, and
 * compares each reading with the whole. `survive` flips too but judges nothing, for formats without
 * checksums. Prints how many readings lost events, and how many were refused. */
#include <evlog.h>

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_LOG = 1 << 20,
    MAX_EVENTS = 4096,
    FLIPS = 1000
};

static struct known {
    char *line;
    uint64_t time_ns;
    uint16_t cap;
    bool met;
} events[MAX_EVENTS];
static size_t event_count;
static size_t lossy_count;
static size_t refused_count;

static evlog_reader *open_bytes(const uint8_t *bytes, size_t size)
{
    char path[32];
    char error[EVLOG_ERROR_SIZE];
    int fd = memfd_create("log", 0);
    if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
        err(2, "memfd");
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    evlog_reader *reader = evlog_open((const char *[]){ path }, 1, NULL, error);
    close(fd);
    refused_count += !reader;
    return reader;
}

static const char *line_of(const evlog_reader *reader, const evlog_event *event)
{
    static char line[EVLOG_MAX_LINE];
    *evlog_format_json(reader, event, line) = '\0';
    return line;
}

static void read_whole(const uint8_t *bytes, size_t size)
{
    evlog_reader *reader = open_bytes(bytes, size);
    for (const evlog_event *event; reader && event_count < MAX_EVENTS && (event = evlog_next(reader));)
        events[event_count++] = (struct known){ strdup(line_of(reader, event)), event->time_ns,
                                                evlog_lane(reader, event->lane).cap };
    if (event_count == 0 || event_count == MAX_EVENTS || !evlog_outcome(reader).complete)
        errx(2, "give a whole log of 1 to %d events", MAX_EVENTS - 1);
    evlog_close(reader);
}

static bool is_reported(const struct evlog_outcome *outcome, const struct known *event)
{
    for (const struct evlog_problem *problem = outcome->problems;
         problem < outcome->problems + outcome->problem_count; problem++)
        if (event->time_ns >= problem->from_ns &&
            (event->time_ns <= problem->to_ns || problem->kind == EVLOG_TRUNCATED) &&
            (problem->cap == EVT_NO_CAP || problem->cap == event->cap))
            return true;
    return false;
}

/* Every event read must be one of the whole log's, once, and every other must lie in a reported loss. */
static void judge(evlog_reader *reader, size_t offset)
{
    for (size_t i = 0; i < event_count; i++)
        events[i].met = false;
    for (const evlog_event *event; (event = evlog_next(reader));) {
        const char *line = line_of(reader, event);
        struct known *known = events;
        while (known < events + event_count &&
               (known->met || known->time_ns != event->time_ns || strcmp(known->line, line) != 0))
            known++;
        if (known == events + event_count)
            errx(1, "at offset %zu: a wrong event: %s", offset, line);
        known->met = true;
    }
    struct evlog_outcome outcome = evlog_outcome(reader);
    if (outcome.complete)
        errx(1, "at offset %zu: nothing was reported", offset);
    bool is_lossy = false;
    for (const struct known *known = events; known < events + event_count; known++) {
        if (!known->met && !is_reported(&outcome, known))
            errx(1, "at offset %zu: an unreported loss: %s", offset, known->line);
        is_lossy |= !known->met;
    }
    lossy_count += is_lossy;
}

static void try_reading(const uint8_t *bytes, size_t size, size_t offset, bool judges)
{
    evlog_reader *reader = open_bytes(bytes, size);
    if (reader && judges)
        judge(reader, offset);
    for (const evlog_event *event; reader && (event = evlog_next(reader));)
        line_of(reader, event);
    evlog_close(reader);
}

int main(int argc, char **argv)
{
    static uint8_t bytes[MAX_LOG];
    FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (!file)
        errx(2, "usage: damage cuts|flips|survive LOG");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    read_whole(bytes, size);
    bool cuts = strcmp(argv[1], "cuts") == 0;
    for (size_t kept = 0; cuts && kept < size; kept++)
        try_reading(bytes, kept, kept, true);
    unsigned short seed[3] = { 1, 2, 3 };
    for (int i = 0; !cuts && size > 0 && i < FLIPS; i++) {
        size_t bit = (size_t)nrand48(seed) % (8 * size);
        bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
        try_reading(bytes, size, bit / 8, strcmp(argv[1], "flips") == 0);
        bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
    }
    printf("%zu %zu\n", lossy_count, refused_count);
    return 0;
}

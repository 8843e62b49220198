/* readback [--follow] LOG...: checks the events of sequence.h through evlog.h, and sums them up as JSON. */
#include "sequence.h"

#include <evlog.h>

static struct account {
    uint64_t first;
    uint64_t next;
    uint64_t count;
    uint64_t repeats;
    uint16_t cap;
} accounts[SEQUENCE_WRITERS];

/* False for an event that is not part of a sequence. */
static bool identify(const evlog_reader *reader, const evlog_event *event, uint64_t *writer, uint64_t *number)
{
    if (event->kind == EVT_KIND_user_counter) {
        const struct evlog_symbol *name = evlog_symbol(reader, EVLOG_FIELDS(event, user_counter)->name);
        must(name != NULL, "a name resolves");
        *writer = (uint64_t)(name->name.data[1] - '0');
        *number = 0 - EVLOG_FIELDS(event, user_counter)->value;
        return name->name.data[0] == '#';
    }
    if (event->kind == EVT_KIND_user_message) {
        char found[SEQUENCE_TEXT_SIZE];
        char expected[SEQUENCE_TEXT_SIZE];
        char *rest = NULL;
        evlog_text text = evlog_text_of(event, EVLOG_FIELDS(event, user_message)->text);
        snprintf(found, sizeof found, "#%.*s", text.size > 1 ? (int)text.size - 1 : 0, text.data + 1);
        *writer = strtoull(found + 1, &rest, 10);
        *number = strtoull(rest, NULL, 10);
        bool is_ours = text.size > 0 && text.data[0] == '#';
        must(!is_ours ||
                 (sequence_text(expected, *writer, *number) == text.size && strcmp(found, expected) == 0),
             "a message is whole");
        return is_ours;
    }
    if (event->kind != EVT_KIND_message_local && event->kind != EVT_KIND_other)
        return false;
    *writer = event->field[0];
    *number = event->field[1];
    return true;
}

static void print_summary(const evlog_reader *reader, uint64_t steps_back, uint64_t dumps)
{
    static const char *const kinds[] = { "damaged", "truncated", "abrupt", "running", "lost" };
    struct evlog_outcome outcome = evlog_outcome(reader);
    const struct evlog_process *process = evlog_process(reader, 0);
    printf("{\"clock\":\"%s\",\"buffers\":\"%s\",\"processes\":%zu,\"steps_back\":%" PRIu64
           ",\"dumps\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"problems\":[",
           process->clock, process->buffers, evlog_process_count(reader), steps_back, dumps,
           outcome.lost_events);
    for (size_t i = 0; i < outcome.problem_count; i++)
        printf("%s{\"kind\":\"%s\",\"cap\":%u,\"events\":%" PRIu64 "}", i ? "," : "",
               kinds[outcome.problems[i].kind], outcome.problems[i].cap, outcome.problems[i].events);
    printf("],\"writers\":[");
    for (const struct account *account = accounts; account < accounts + SEQUENCE_WRITERS; account++)
        printf("%s{\"first\":%" PRIu64 ",\"next\":%" PRIu64 ",\"count\":%" PRIu64 ",\"repeats\":%" PRIu64
               ",\"cap\":%u}",
               account > accounts ? "," : "", account->first, account->next, account->count, account->repeats,
               account->cap);
    puts("]}");
}

int main(int argc, char **argv)
{
    char error[EVLOG_ERROR_SIZE];
    struct evlog_options options = { .follow = argc > 1 && strcmp(argv[1], "--follow") == 0 };
    int first = 1 + options.follow;
    evlog_reader *reader =
        evlog_open((const char *const *)argv + first, (size_t)(argc - first), &options, error);
    must(reader != NULL, error);
    if (options.follow)
        fputs("following\n", stderr);
    uint64_t last_ns = 0;
    uint64_t steps_back = 0;
    uint64_t dumps = 0;
    for (const evlog_event *event = NULL; (event = evlog_next(reader)); last_ns = event->time_ns) {
        uint64_t writer = 0;
        uint64_t number = 0;
        steps_back += event->time_ns < last_ns;
        dumps += event->kind == EVT_KIND_trace_dump;
        if (!identify(reader, event, &writer, &number))
            continue;
        must(writer < SEQUENCE_WRITERS && event->kind == sequence_kind(number), "an event has its own kind");
        struct account *account = &accounts[writer];
        if (account->count++ == 0)
            account->first = number;
        account->repeats += number < account->next;
        account->next = number + 1;
        account->cap = evlog_lane(reader, event->lane).cap;
    }
    print_summary(reader, steps_back, dumps);
    evlog_close(reader);
    return 0;
}

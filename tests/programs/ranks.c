/* Writes the logs of a made-up job through the public API, on clocks that disagree.
 *
 *     ranks RANKS ROUNDS SHAPE SLOW_RANK
 *
 * In each round every rank works, sends to the next, and waits for the one before. With the shape "both" it
 * also talks the other way, and with "barrier" it only meets the others. Rank 0 ends with a message that
 * nobody receives. Each rank's clock is off by up to 50 ms, and drifts by up to 200 parts in a million.
 */
#include <evtrace.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WORK_NS = 20000,
    SLOW_WORK_NS = 100000,
    LATENCY_NS = 2000,
    ORPHAN_TAG = 99
};

static size_t ranks;
static size_t rounds;
static size_t slow_rank;
static bool talks_back;
static bool meets;
static uint64_t *sent_ns; /* by round, then rank */
static size_t rank;
static uint64_t true_ns;

static uint64_t noise(uint64_t a, uint64_t b, uint64_t limit)
{
    uint64_t hash = (a * 1000003 + b + 1) * UINT64_C(0x9E3779B97F4A7C15);
    return ((hash ^ hash >> 31) * UINT64_C(0xD6E8FEB86659FD93) >> 24) % limit;
}

static uint64_t skewed_ns(void *unused)
{
    (void)unused;
    double drift = ((double)noise(rank, 1, 401) - 200) * 1e-6;
    return (uint64_t)((double)true_ns * (1 + drift)) + noise(rank, 2, 50000000);
}

static uint64_t served_ns(size_t round, size_t who)
{
    const uint64_t *sent = &sent_ns[round * ranks];
    uint64_t latest_ns = sent[who];
    for (size_t i = 0; i < (meets ? ranks : talks_back ? 2 : 1); i++) {
        size_t other = meets ? i : (who + (i ? 1 : ranks - 1)) % ranks;
        latest_ns = sent[other] > latest_ns ? sent[other] : latest_ns;
    }
    return latest_ns + LATENCY_NS + noise(round, who + ranks, LATENCY_NS);
}

static void write_round(evt_cap *cap, size_t round)
{
    size_t next = (rank + 1) % ranks;
    size_t before = (rank + ranks - 1) % ranks;
    true_ns = sent_ns[round * ranks + rank];
    EVT(cap, message_send, .to_machine = meets ? 0 : next, .tag = round, .size = 64,
        .receivers = meets ? ranks : 0);
    if (talks_back)
        EVT(cap, message_send, .to_machine = before, .tag = round, .port = 1, .size = 8);
    EVT(cap, thread_stop, .thread = 1, .reason = EVT_STOP_MESSAGE);
    true_ns = served_ns(round, rank);
    EVT(cap, message_receive, .from_machine = meets ? 0 : before, .tag = round, .size = 64,
        .senders = meets ? ranks : 0);
    if (talks_back)
        EVT(cap, message_receive, .from_machine = next, .tag = round, .port = 1, .size = 8);
    EVT(cap, thread_run, .thread = 1);
}

static void write_log(void)
{
    char text[64];
    true_ns = 0;
    snprintf(text, sizeof text, "+trace +trace-out=rank%03zu.evlog", rank);
    evt_start_with(text);
    evt_cap *cap = evt_cap_self();
    snprintf(text, sizeof text, "rank %zu", rank);
    EVT(cap, machine_begin, .machine = rank);
    EVT(cap, thread_label, .thread = 1, .label = evt_string(text));
    EVT(cap, thread_run, .thread = 1);
    for (size_t round = 0; round < rounds; round++)
        write_round(cap, round);
    if (rank == 0)
        EVT(cap, message_send, .to_machine = 1, .tag = ORPHAN_TAG, .port = 2, .size = 1);
    EVT(cap, thread_stop, .thread = 1, .reason = EVT_STOP_FINISHED);
    EVT(cap, machine_end, .machine = rank);
    evt_stop();
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    ranks = strtoul(argv[1], NULL, 10);
    rounds = strtoul(argv[2], NULL, 10);
    talks_back = strcmp(argv[3], "both") == 0;
    meets = strcmp(argv[3], "barrier") == 0;
    slow_rank = strtoul(argv[4], NULL, 10);
    if (ranks == 0 || rounds == 0 || !(sent_ns = calloc(ranks * rounds, sizeof *sent_ns)))
        return 2;
    for (size_t round = 0; round < rounds; round++)
        for (size_t who = 0; who < ranks; who++)
            sent_ns[round * ranks + who] = (round ? served_ns(round - 1, who) : 0) +
                                           (who == slow_rank ? SLOW_WORK_NS : WORK_NS) +
                                           noise(round, who, WORK_NS / 10);
    evt_set_clock(skewed_ns, NULL);
    for (rank = 0; rank < ranks; rank++)
        write_log();
    free(sent_ns);
    return 0;
}

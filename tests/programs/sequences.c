/* sequences COUNT [WORD...] [+trace flags]: two threads each emit COUNT numbered events; the status is 7.
 *
 *     ack     count in the file "acks" the events whose calls have returned
 *     slow    the second thread pauses after each event, and ends with the first
 *     gated   wait for a line on standard input before beginning
 *     dump    dump the flight recorder five times on the way, and print the names
 *     crash   end by SIGKILL
 */
#include "sequence.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    DUMPS = 5,
    ACK_STRIDE = 8
};

static uint64_t count;
static char **words;
static _Atomic uint64_t *acks;
static _Atomic bool first_is_done;
static evt_cap *caps[2];

static bool has(const char *word)
{
    char **at = words;
    while (*at && strcmp(*at, word) != 0)
        at++;
    return *at != NULL;
}

static void *write_events(void *argument)
{
    uint64_t writer = (uintptr_t)argument;
    struct sequence sequence = sequence_of(writer);
    bool is_slow = writer == 1 && has("slow");
    while (sequence.next < count && !(is_slow && first_is_done)) {
        sequence_emit(&sequence, caps[writer], 1);
        atomic_store_explicit(&acks[ACK_STRIDE * writer], sequence.next, memory_order_release);
        if (is_slow)
            usleep(1000);
    }
    first_is_done = true;
    return NULL;
}

static void dump_on_the_way(void)
{
    for (uint64_t dump = 1; dump <= DUMPS; dump++) {
        char path[4096];
        while (acks[0] < count / 10 * (4 + dump))
            usleep(200);
        uint64_t before[] = { acks[0], acks[ACK_STRIDE] };
        must(evt_dump("on the way", path, sizeof path), "a dump is written");
        printf("%s %" PRIu64 " %" PRIu64 "\n", path, before[0], before[1]);
    }
}

int main(int argc, char **argv)
{
    static _Atomic uint64_t own_acks[2 * ACK_STRIDE];
    if (evt_start(&argc, argv) != 0 || argc < 2)
        return 2;
    count = strtoull(argv[1], NULL, 10);
    words = argv + 2;
    acks = has("ack")
               ? mmap(NULL, sizeof own_acks, PROT_WRITE | PROT_READ, MAP_SHARED, open("acks", O_RDWR), 0)
               : own_acks;
    must(acks != MAP_FAILED, "the file of acknowledgements is there");
    if (has("gated")) {
        puts("started");
        fflush(stdout);
        getchar();
    }
    pthread_t threads[2];
    for (uintptr_t i = 0; i < 2; i++) {
        caps[i] = evt_cap_open();
        pthread_create(&threads[i], NULL, write_events, (void *)i);
    }
    if (has("dump"))
        dump_on_the_way();
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    if (has("crash"))
        raise(SIGKILL);
    return 7;
}

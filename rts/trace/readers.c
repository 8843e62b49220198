#include "readers.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    READERS_IN_PAGE = 63
};

/* Never unmapped, so that they can be searched without a lock. */
struct page {
    struct reader readers[READERS_IN_PAGE];
    struct page *_Atomic next;
};

_Atomic uint64_t readers_epoch = 1;
_Atomic bool readers_fence;
THREAD_LOCAL struct reader *readers_own;

static struct page first;
static pthread_key_t exit_key;
static bool has_exit_key;

#define EACH_READER(reader) \
    for (struct page *page = &first; page; page = page->next) \
        for (struct reader *reader = page->readers; reader < page->readers + READERS_IN_PAGE; reader++)

static void give_up(struct reader *reader)
{
    reader_leave(reader);
    reader->is_taken = false;
}

static void at_thread_exit(void *reader)
{
    readers_own = NULL;
    give_up(reader);
}

/* Early, since only the first few keys can be set without allocating. */
__attribute__((constructor(101))) static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, at_thread_exit) == 0;
}

static struct reader *take_reader(void)
{
    for (struct page *page = &first; page; page = page->next) {
        for (struct reader *reader = page->readers; reader < page->readers + READERS_IN_PAGE; reader++)
            if (!reader->is_taken && !atomic_exchange(&reader->is_taken, true))
                return reader;
        struct page *none = NULL;
        struct page *more = page->next ? NULL : os_map(sizeof *more);
        if (more && !atomic_compare_exchange_strong(&page->next, &none, more))
            munmap(more, sizeof *more);
    }
    return NULL;
}

struct reader *readers_join(void)
{
    int saved_errno = errno;
    struct reader *reader = take_reader();
    errno = saved_errno;
    struct reader *by_handler = NULL;
    if (reader && !__atomic_compare_exchange_n(&readers_own, &by_handler, reader, false, __ATOMIC_RELAXED,
                                               __ATOMIC_RELAXED)) {
        give_up(reader);
        return by_handler;
    }
    if (reader && has_exit_key)
        pthread_setspecific(exit_key, reader);
    return reader;
}

void readers_pause(uint64_t ns)
{
    _Atomic uint32_t never_signalled = 0;
    os_wait(&never_signalled, 0, ns);
}

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

void readers_prepare(void)
{
    static bool is_prepared;
    if (!is_prepared)
        readers_fence = !membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    is_prepared = true;
}

uint64_t readers_advance(void)
{
    uint64_t epoch = readers_epoch++;
    if (!readers_fence && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
        /* The program has since sandboxed itself. Stores that readers made unfenced get time to land. */
        readers_fence = true;
        readers_pause(20 * NS_PER_MS);
    }
    return epoch;
}

uint64_t readers_oldest(void)
{
    uint64_t oldest = readers_epoch;
    EACH_READER(reader)
    {
        uint64_t epoch = reader->epoch;
        oldest = epoch && epoch < oldest ? epoch : oldest;
    }
    return oldest;
}

void readers_reset_in_child(void)
{
    EACH_READER(reader)
    if (reader != readers_own)
        give_up(reader);
}

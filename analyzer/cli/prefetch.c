#include "cli/prefetch.h"

#include <glib.h>
#include <pthread.h>

enum {
    BATCHES = 16,
    BATCH_SIZE = 256 * 1024,
    /* Waking a thread costs as much as reading thousands of events, so each side sleeps until there is this
     * much to do. */
    WAKE_AT = BATCHES / 2,
    /* A log that ends within these batches is not worth a thread. */
    READ_INLINE = 4,
    FOLLOW_POLL_US = 20000
};

struct prefetch {
    evlog_reader *reader;
    bool may_thread;
    bool threaded;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Under the lock, once threaded. */
    size_t filled;
    size_t released;
    bool ended;
    bool stopping;
    size_t taken;
    struct batch batches[BATCHES];
};

static bool fill(struct prefetch *prefetch, struct batch *batch)
{
    if (!batch->bytes)
        batch->bytes = g_malloc(BATCH_SIZE);
    batch->size = evlog_read(prefetch->reader, batch->bytes, BATCH_SIZE);
    batch->progress = evlog_progress(prefetch->reader);
    return batch->size > 0 || !evlog_at_end(prefetch->reader);
}

static void *read_ahead(void *argument)
{
    struct prefetch *prefetch = argument;
    for (bool goes_on = true; goes_on;) {
        bool has_more = fill(prefetch, &prefetch->batches[prefetch->filled % BATCHES]);
        pthread_mutex_lock(&prefetch->lock);
        prefetch->filled += has_more;
        prefetch->ended = !has_more;
        if (prefetch->ended || prefetch->filled - prefetch->released == WAKE_AT)
            pthread_cond_signal(&prefetch->changed);
        if (prefetch->filled - prefetch->released == BATCHES)
            while (!prefetch->stopping && prefetch->filled - prefetch->released > BATCHES - WAKE_AT)
                pthread_cond_wait(&prefetch->changed, &prefetch->lock);
        goes_on = has_more && !prefetch->stopping;
        pthread_mutex_unlock(&prefetch->lock);
    }
    return NULL;
}

struct prefetch *prefetch_start(evlog_reader *reader, bool follows)
{
    struct prefetch *prefetch = g_new0(struct prefetch, 1);
    prefetch->reader = reader;
    /* Reading a pipe may block for ever, where a thread could be neither stopped nor waited for. */
    prefetch->may_thread = !follows && evlog_progress(reader) >= 0 && g_get_num_processors() > 1;
    pthread_mutex_init(&prefetch->lock, NULL);
    pthread_cond_init(&prefetch->changed, NULL);
    return prefetch;
}

static const struct batch *next_inline(struct prefetch *prefetch)
{
    struct batch *batch = &prefetch->batches[0];
    prefetch->taken++;
    if (!fill(prefetch, batch))
        return NULL;
    if (batch->size == 0)
        g_usleep(FOLLOW_POLL_US);
    return batch;
}

const struct batch *prefetch_next(struct prefetch *prefetch)
{
    if (prefetch->may_thread && prefetch->taken == READ_INLINE) {
        prefetch->may_thread = false;
        prefetch->taken = 0;
        prefetch->threaded = pthread_create(&prefetch->thread, NULL, read_ahead, prefetch) == 0;
    }
    if (!prefetch->threaded)
        return next_inline(prefetch);
    pthread_mutex_lock(&prefetch->lock);
    prefetch->released = prefetch->taken;
    if (prefetch->filled - prefetch->released == BATCHES - WAKE_AT)
        pthread_cond_signal(&prefetch->changed);
    if (prefetch->filled == prefetch->taken)
        while (!prefetch->ended && prefetch->filled - prefetch->released < WAKE_AT)
            pthread_cond_wait(&prefetch->changed, &prefetch->lock);
    const struct batch *batch =
        prefetch->taken < prefetch->filled ? &prefetch->batches[prefetch->taken++ % BATCHES] : NULL;
    pthread_mutex_unlock(&prefetch->lock);
    return batch;
}

void prefetch_stop(struct prefetch *prefetch)
{
    if (prefetch->threaded) {
        pthread_mutex_lock(&prefetch->lock);
        prefetch->stopping = true;
        pthread_cond_signal(&prefetch->changed);
        pthread_mutex_unlock(&prefetch->lock);
        pthread_join(prefetch->thread, NULL);
    }
    pthread_mutex_destroy(&prefetch->lock);
    pthread_cond_destroy(&prefetch->changed);
    for (size_t i = 0; i < BATCHES; i++)
        g_free(prefetch->batches[i].bytes);
    g_free(prefetch);
}

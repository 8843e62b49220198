/* One stretch of tracing, from a start to a stop, and the state machine around it.
 *
 *     off --start--> on --stop or exit--> off
 *     on --fork, in the child--> forked --first event--> on, with a log of its own
 *
 * A session is never freed, since a writer may still be inside it after the stop.
 */
#ifndef SESSION_H
#define SESSION_H

#include "clock.h"
#include "flags.h"
#include "flusher.h"

struct session {
    struct session *earlier;
    uint32_t generation;
    bool is_piped;
    _Atomic uint32_t classes; /* as last chosen, also after the stop */
    uint8_t run_id[FORMAT_RUN_ID_SIZE];
    struct clock clock;
    struct pool pool;
    struct flusher flusher;
    struct options options;
    char path[PATH_MAX];
};

extern struct session *_Atomic session_running;

/* NULL when tracing is off, and in a forked child before its first event. */
static inline struct session *session_current(void)
{
    return atomic_load_explicit(&session_running, memory_order_acquire);
}

struct session *session_resume_in_child(void);

/* As session_current(), but starts a forked child's log. */
static inline struct session *session_for_event(void)
{
    struct session *session = session_current();
    return session ? session : session_resume_in_child();
}

uint64_t session_topics(void);
bool session_starter_has_exited(void);

#endif

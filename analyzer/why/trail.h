/* The trail: what each thread did and who set it going, kept so that a delay can be followed backwards. */
#ifndef WHY_TRAIL_H
#define WHY_TRAIL_H

#include "model/model.h"
#include "why/spool.h"

/* What a thread does. A wait is DOING_WAIT plus its enum evt_stop_reason. */
enum doing {
    DOING_UNKNOWN = EVT_THREAD_UNKNOWN,
    DOING_RUNNABLE = EVT_THREAD_RUNNABLE,
    DOING_RUNNING = EVT_THREAD_RUNNING,
    DOING_GC,
    DOING_GC_SYNC,
    DOING_TRANSIT, /* a message is on its way */
    DOING_WAIT,
    DOING_LIMIT = DOING_WAIT + EVT_STOP_LIMIT
};

/* A record's tag is what its thread did up to that moment, or one of these. */
enum {
    TAG_ARRIVAL = DOING_LIMIT, /* the thread's latest wait was for what TRAIL_CAUSE sent TRAIL_LAG_NS ago */
    TAG_STOPPED /* the world stopped, or waited for the thread, since this process's last record */
};

_Static_assert((int)TAG_STOPPED < SPOOL_TAGS, "every tag can be spooled");

/* A record's extras. Spans are a name's index plus 1. */
enum {
    TRAIL_SPAN,  /* the innermost open one */
    TRAIL_CAUSE, /* the thread that ended the wait, or created this one */
    TRAIL_CAUSE_SPAN,
    TRAIL_CAUSE_DOING, /* exclusive-or DOING_RUNNING */
    TRAIL_OBJECT,
    TRAIL_LAG_NS,
    TRAIL_PROCESS = 0, /* of TAG_STOPPED */
    TRAIL_PAUSED_NS,
    TRAIL_SYNC_NS
};

/* The longest chains of dependent steps that lead to some moment of a thread. */
struct depth {
    uint64_t work_ns;    /* counting only running */
    uint64_t elapsed_ns; /* counting all that more capabilities would not shorten */
};

/* A moment of one thread on which another, in any process, may later turn out to depend. */
struct departure {
    uint64_t thread;
    uint64_t time_ns;
    uint64_t span;
    struct depth depth;
};

/* Before any event. The model owns the trail, and must count all threads. */
struct trail *trail_watch(struct model *model);

/* For dependencies that are not wake-ups. Call the first as a message is sent, and keep its result with the
 * message; call the second as that message is received. It counts only if the receiver waited for a message.
 */
struct departure trail_depart(const struct trail *trail, const struct model *model,
                              const struct thread *sender);
void trail_arrive(struct trail *trail, const struct model *model, const struct thread *receiver,
                  const struct departure *departure);

/* After model_finish(). */
struct spool *trail_records(const struct trail *trail);
/* One record for each labelled thread, with the label where a span would be. */
struct spool *trail_labels(const struct trail *trail);
struct depth trail_deepest(const struct trail *trail);
/* How many threads were created outside any capability, and so have no creator. */
uint64_t trail_submitted(const struct trail *trail);

#endif

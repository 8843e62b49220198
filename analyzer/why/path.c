#include "why/path.h"

/* How long a process's world has been stopped, and stopping, from the walk's position to the end. */
struct stopped {
    uint64_t paused_ns;
    uint64_t sync_ns;
};

/* A place on one thread: all after `at_ns` is accounted for, and just before it the thread was `doing` this.
 */
struct place {
    uint64_t thread; /* 0 when the trail is lost */
    uint64_t at_ns;
    uint64_t span;
    uint8_t doing;
    const struct stopped *world;
    struct stopped seen; /* `world` at that time */
};

struct walk {
    struct path *path;
    const struct delay *delay;
    struct stopped *worlds;
    size_t processes;
    struct place own;
    uint64_t whom; /* ended the own thread's present wait */
    uint64_t object;
    uint64_t sender; /* will have ended its next, going backwards */
    struct place lead;
    struct step step;
    uint64_t step_ns[DOING_LIMIT];
    uint32_t step_doings; /* a bit for each of those that is not 0 */
};

/* A stretch, and the parts of it in which the thread was held up by the collector. */
struct stretch {
    uint64_t length_ns;
    uint64_t gc_ns;
    uint64_t sync_ns;
};

static void move_to(const struct walk *walk, struct place *place, uint64_t thread)
{
    size_t process = walk->processes > 1 ? thread >> EVLOG_PROCESS_SHIFT : 0;
    place->thread = thread;
    place->world = &walk->worlds[MIN(process, walk->processes - 1)];
    place->seen = *place->world;
}

static inline struct stretch retreat(const struct walk *walk, struct place *place, uint64_t to_ns)
{
    struct stretch stretch = { place->at_ns - MIN(place->at_ns, MAX(to_ns, walk->delay->begin_ns)), 0, 0 };
    if (place->doing == DOING_RUNNING || place->doing == DOING_RUNNABLE)
        stretch.gc_ns = MIN(stretch.length_ns, place->world->paused_ns - place->seen.paused_ns);
    if (place->doing == DOING_RUNNABLE)
        stretch.sync_ns = MIN(stretch.length_ns - stretch.gc_ns, place->world->sync_ns - place->seen.sync_ns);
    place->at_ns -= stretch.length_ns;
    place->seen = *place->world;
    return stretch;
}

static void close_step(struct walk *walk)
{
    struct step *step = &walk->step;
    uint64_t most_ns = 0;
    for (uint32_t left = walk->step_doings; left; left &= left - 1) {
        uint8_t doing = (uint8_t)__builtin_ctz(left);
        uint64_t ns = walk->step_ns[doing];
        tally_add(walk->path->spent, (struct tally_row){ ns, step->thread, step->span, doing });
        walk->path->parts_ns[doing] += walk->delay->is_run ? ns : 0;
        step->mostly = ns > most_ns ? doing : step->mostly;
        most_ns = MAX(most_ns, ns);
        walk->step_ns[doing] = 0;
    }
    walk->step_doings = 0;
    if (step->length_ns > 0 && top_wants(&walk->path->steps, step->length_ns))
        top_add(&walk->path->steps, step);
}

static inline void spend(struct walk *walk, unsigned doing, uint64_t ns)
{
    walk->step_ns[doing] += ns;
    walk->step_doings |= (uint32_t)(ns > 0) << doing;
}

static void retreat_lead(struct walk *walk, uint64_t to_ns)
{
    struct place *lead = &walk->lead;
    struct stretch stretch = retreat(walk, lead, to_ns);
    if (stretch.length_ns == 0)
        return;
    if (walk->step.thread != lead->thread || walk->step.span != lead->span) {
        close_step(walk);
        walk->step = (struct step){ .thread = lead->thread, .span = lead->span };
    }
    walk->step.length_ns += stretch.length_ns;
    walk->step.begin_ns = lead->at_ns;
    spend(walk, DOING_GC, stretch.gc_ns);
    spend(walk, DOING_GC_SYNC, stretch.sync_ns);
    spend(walk, lead->doing, stretch.length_ns - stretch.gc_ns - stretch.sync_ns);
}

static void retreat_own(struct walk *walk, uint64_t to_ns)
{
    uint64_t *parts_ns = walk->path->parts_ns;
    struct stretch stretch = retreat(walk, &walk->own, to_ns);
    parts_ns[DOING_GC] += stretch.gc_ns;
    parts_ns[DOING_GC_SYNC] += stretch.sync_ns;
    parts_ns[walk->own.doing] += stretch.length_ns - stretch.gc_ns - stretch.sync_ns;
    if (walk->own.doing >= DOING_WAIT && walk->whom && stretch.length_ns > 0)
        tally_add(walk->path->waits,
                  (struct tally_row){ stretch.length_ns, walk->whom, walk->object, walk->own.doing });
}

static void follow_own(struct walk *walk, const struct spooled *record)
{
    if (record->tag == TAG_ARRIVAL) {
        *(walk->own.doing >= DOING_WAIT ? &walk->whom : &walk->sender) = record->extra[TRAIL_CAUSE];
        return;
    }
    retreat_own(walk, record->time_ns);
    bool was_waiting = walk->own.doing >= DOING_WAIT;
    bool same_wait = was_waiting && record->tag == walk->own.doing && !record->extra[TRAIL_CAUSE];
    walk->own.doing = record->tag;
    if (same_wait)
        return;
    if (record->tag >= DOING_WAIT) {
        walk->whom = walk->sender ? walk->sender : record->extra[TRAIL_CAUSE];
        walk->object = record->extra[TRAIL_OBJECT];
        walk->sender = 0;
    }
    if (was_waiting && walk->lead.thread != record->thread) {
        retreat_lead(walk, record->time_ns);
        move_to(walk, &walk->lead, record->thread);
    }
}

static void follow_lead(struct walk *walk, const struct spooled *record)
{
    struct place *lead = &walk->lead;
    bool is_past = record->time_ns <= lead->at_ns;
    retreat_lead(walk, record->time_ns);
    if (record->tag != TAG_ARRIVAL) {
        lead->doing = record->tag;
        lead->span = record->extra[TRAIL_SPAN];
    }
    if (!is_past)
        return;
    if (record->tag == TAG_ARRIVAL) {
        lead->doing = DOING_TRANSIT;
        retreat_lead(walk, record->time_ns - record->extra[TRAIL_LAG_NS]);
    }
    /* Before its creation, the delay's own thread has no part in the delay. */
    bool is_own_birth = record->thread == walk->own.thread && record->tag == DOING_UNKNOWN;
    if (record->extra[TRAIL_CAUSE] && !is_own_birth) {
        move_to(walk, lead, record->extra[TRAIL_CAUSE]);
        lead->doing = (uint8_t)(record->extra[TRAIL_CAUSE_DOING] ^ DOING_RUNNING);
        lead->span = record->extra[TRAIL_CAUSE_SPAN];
        walk->path->crossings++;
    } else if (record->tag == DOING_UNKNOWN && walk->delay->is_run) {
        lead->thread = lead->span = 0;
    }
}

static void follow_world(struct walk *walk, const struct spooled *record)
{
    struct stopped *world = &walk->worlds[record->extra[TRAIL_PROCESS]];
    const struct place *place = walk->delay->is_run ? &walk->lead : &walk->own;
    uint64_t sync_ns = record->extra[TRAIL_SYNC_NS];
    world->paused_ns += record->extra[TRAIL_PAUSED_NS];
    world->sync_ns += sync_ns;
    if (record->thread && sync_ns > 0 && place->world == world && place->doing == DOING_RUNNABLE &&
        record->time_ns <= place->at_ns && record->time_ns > walk->delay->begin_ns &&
        record->thread != place->thread)
        tally_add(walk->path->waits,
                  (struct tally_row){ MIN(sync_ns, record->time_ns - walk->delay->begin_ns), record->thread,
                                      0, DOING_GC_SYNC });
}

static inline void follow(struct walk *walk, const struct spooled *record)
{
    if (G_UNLIKELY(record->tag == TAG_STOPPED)) {
        follow_world(walk, record);
        return;
    }
    if (G_UNLIKELY(record->thread == walk->own.thread && record->thread))
        follow_own(walk, record);
    /* With no thread to follow, the run was waiting for whichever ran last. */
    if (G_UNLIKELY(!walk->lead.thread) && walk->delay->is_run && record->tag == DOING_RUNNING) {
        retreat_lead(walk, record->time_ns);
        move_to(walk, &walk->lead, record->thread);
    }
    if (record->thread == walk->lead.thread && record->thread)
        follow_lead(walk, record);
}

void path_walk(struct path *path, const struct model *model, struct spool *records, const struct delay *delay,
               size_t steps)
{
    *path = (struct path){ .waits = tally_create(),
                           .spent = tally_create(),
                           .steps = top_make(sizeof(struct step), steps, NULL) };
    struct stopped *worlds = g_new0(struct stopped, model->processes->len);
    struct walk walk = { .path = path, .delay = delay, .worlds = worlds, .processes = model->processes->len };
    walk.own.at_ns = delay->begin_ns + delay->length_ns;
    walk.own.span = delay->span ? delay->span->index + 1 : 0;
    move_to(&walk, &walk.own, delay->thread);
    walk.lead = walk.own;

    struct spooled record;
    while ((walk.lead.at_ns > delay->begin_ns || (!delay->is_run && walk.own.at_ns > delay->begin_ns)) &&
           spool_take_back(records, &record))
        follow(&walk, &record);
    retreat_lead(&walk, 0);
    close_step(&walk);
    if (!delay->is_run)
        retreat_own(&walk, 0);
    top_settle(&path->steps);
    g_free(worlds);
}

void path_release(struct path *path)
{
    tally_destroy(path->waits);
    tally_destroy(path->spent);
    top_release(&path->steps);
}

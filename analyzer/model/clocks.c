/* Each message is a linear bound on two clocks, so only the lower convex hull of a link's (sent, delay)
 * points matters. Clocks are first fitted in pairs, along a tree of the tightest links. Offsets are then
 * raised until every link holds. Where that goes round in a cycle, the cycle's messages bound the drifts
 * alone, which are moved past that bound before another try. */
#include "model/clocks.h"

#include <glib.h>
#include <math.h>

#define MAX_DRIFT 0.1
#define MARGIN_NS 4.0 /* covers the rounding of both times */
#define OVERSHOOT 1.7

enum {
    SEARCH_STEPS = 64,
    WORK_BUDGET = 200000000 /* points looked at, before drifts are left as they are */
};

struct point {
    double sent_ns;
    double delay_ns;
};

/* The messages from one process to another. */
struct link {
    uint16_t from;
    uint16_t to;
    struct point *hull;
    guint size;
    guint room;
    struct point tightest; /* under the present drifts */
    double least_ns;       /* its delay, offsets aside */
};

struct clocks {
    size_t count;
    uint32_t **rows; /* by sender, then receiver: the index in `links` plus 1 */
    GArray *links;
    uint64_t work;
};

struct clocks *clocks_create(size_t processes)
{
    struct clocks *clocks = g_new(struct clocks, 1);
    *clocks = (struct clocks){ processes, g_new0(uint32_t *, processes),
                               g_array_new(false, false, sizeof(struct link)) };
    return clocks;
}

static struct link *link_at(const struct clocks *clocks, size_t index)
{
    return &g_array_index(clocks->links, struct link, index);
}

static struct link *find_link(const struct clocks *clocks, size_t from, size_t to)
{
    return clocks->rows[from] && clocks->rows[from][to] ? link_at(clocks, clocks->rows[from][to] - 1) : NULL;
}

static bool is_below(struct point left, struct point middle, struct point right)
{
    return (middle.delay_ns - left.delay_ns) * (right.sent_ns - left.sent_ns) <
           (right.delay_ns - left.delay_ns) * (middle.sent_ns - left.sent_ns);
}

/* Points come nearly in order. */
static void hull_add(struct link *link, struct point point)
{
    if (G_UNLIKELY(link->size == link->room)) {
        link->room += link->room / 2 + 4;
        link->hull = g_renew(struct point, link->hull, link->room);
    }
    struct point *points = link->hull;
    guint left = link->size;
    while (left > 0 && points[left - 1].sent_ns > point.sent_ns)
        left--;
    guint right = left;
    if (left > 0 && points[left - 1].sent_ns == point.sent_ns) {
        if (points[--left].delay_ns <= point.delay_ns)
            return;
    } else if (left > 0 && right < link->size && !is_below(points[left - 1], point, points[right])) {
        return;
    }
    while (left > 1 && !is_below(points[left - 2], points[left - 1], point))
        left--;
    while (right + 1 < link->size && !is_below(point, points[right], points[right + 1]))
        right++;
    if (right < link->size)
        memmove(&points[left + 1], &points[right], (link->size - right) * sizeof point);
    points[left] = point;
    link->size += left + 1 - right;
}

void clocks_add(struct clocks *clocks, uint16_t from, uint64_t sent_ns, uint16_t to, uint64_t received_ns)
{
    if (from == to)
        return;
    if (!clocks->rows[from])
        clocks->rows[from] = g_new0(uint32_t, clocks->count);
    if (!clocks->rows[from][to]) {
        struct link link = { from, to };
        g_array_append_val(clocks->links, link);
        clocks->rows[from][to] = clocks->links->len;
    }
    hull_add(link_at(clocks, clocks->rows[from][to] - 1),
             (struct point){ (double)sent_ns, (double)(int64_t)(received_ns - sent_ns) });
}

/* Updates and returns least_ns, which is infinite where there is no link. */
static double measure(struct link *link, double from_drift, double to_drift)
{
    if (!link)
        return INFINITY;
    link->least_ns = INFINITY;
    for (guint i = 0; i < link->size; i++) {
        struct point point = link->hull[i];
        double ns = point.delay_ns * (1 + to_drift) + point.sent_ns * (to_drift - from_drift);
        if (ns < link->least_ns) {
            link->least_ns = ns;
            link->tightest = point;
        }
    }
    return link->least_ns;
}

/* Of two messages at one time, the lower process's is read first. */
static bool already_holds(const struct clocks *clocks, const struct clock *fit)
{
    for (guint i = 0; i < clocks->links->len; i++) {
        struct link *link = link_at(clocks, i);
        if (measure(link, 0, 0) + fit[link->to].offset_ns - fit[link->from].offset_ns <
            (link->to < link->from))
            return false;
    }
    return true;
}

/* Two processes, one of whose clocks is settled. */
struct couple {
    struct link *out;
    struct link *back;
    double settled_drift;
};

/* The room that the other's offset has under a drift: concave in it, and negative when no offset fits. */
static double room_ns(const struct couple *couple, double drift)
{
    return measure(couple->out, couple->settled_drift, drift) +
           measure(couple->back, drift, couple->settled_drift) - 2 * MARGIN_NS;
}

/* The drift with most room; but since that may be far off where messages are few, at most twice the change
 * that is needed. */
static double fit_drift(const struct couple *couple)
{
    double guess = couple->settled_drift;
    if (room_ns(couple, guess) >= 0)
        return guess;
    double low = -MAX_DRIFT;
    double high = MAX_DRIFT;
    for (int step = 0; step < SEARCH_STEPS; step++) {
        double third = (high - low) / 3;
        if (room_ns(couple, low + third) < room_ns(couple, high - third))
            low += third;
        else
            high -= third;
    }
    double best = low;
    while (fabs(best - guess) > 1e-15 && room_ns(couple, (guess + best) / 2) >= 0)
        best = (guess + best) / 2;
    return best;
}

/* Likewise the middle of the room, or twice the change that is needed. */
static double fit_offset(double guess, double low, double high)
{
    if (guess >= low && guess <= high)
        return guess;
    if (isinf(low) || isinf(high))
        return guess < low ? low : high;
    double middle = (low + high) / 2;
    return guess < low ? fmin(middle, 2 * low - guess) : fmax(middle, 2 * high - guess);
}

static struct couple couple_of(const struct clocks *clocks, const struct clock *fit, size_t settled,
                               size_t other)
{
    return (struct couple){ find_link(clocks, settled, other), find_link(clocks, other, settled),
                            fit[settled].drift };
}

struct branch {
    bool is_settled;
    bool is_reached;
    size_t parent;
    double room_ns;
    double guess_ns;
};

static void offer_branches(const struct clocks *clocks, const struct clock *fit, struct branch *tree,
                           size_t from)
{
    for (size_t to = 0; to < clocks->count; to++) {
        struct couple couple = couple_of(clocks, fit, from, to);
        if (tree[to].is_settled || (!couple.out && !couple.back))
            continue;
        double room = room_ns(&couple, fit_drift(&couple));
        if (!tree[to].is_reached || room < tree[to].room_ns)
            tree[to] = (struct branch){ false, true, from, room, tree[to].guess_ns };
    }
}

static void fit_along_tree(const struct clocks *clocks, struct clock *fit)
{
    struct branch *tree = g_new0(struct branch, clocks->count);
    for (size_t i = 0; i < clocks->count; i++)
        tree[i].guess_ns = fit[i].offset_ns;
    for (size_t left = clocks->count; left > 0; left--) {
        size_t next = 0;
        while (tree[next].is_settled)
            next++;
        for (size_t i = next; i < clocks->count; i++)
            if (!tree[i].is_settled && tree[i].is_reached &&
                (!tree[next].is_reached || tree[i].room_ns < tree[next].room_ns))
                next = i;
        if (tree[next].is_reached) {
            size_t parent = tree[next].parent;
            struct couple couple = couple_of(clocks, fit, parent, next);
            double drift = fit[next].drift = fit_drift(&couple);
            fit[next].offset_ns = fit[parent].offset_ns +
                                  fit_offset(tree[next].guess_ns - tree[parent].guess_ns,
                                             MARGIN_NS - measure(couple.out, couple.settled_drift, drift),
                                             measure(couple.back, drift, couple.settled_drift) - MARGIN_NS);
        }
        tree[next].is_settled = true;
        offer_branches(clocks, fit, tree, next);
    }
    g_free(tree);
}

/* A process on a cycle of `causes`, or -1. */
static int find_cycle(const struct clocks *clocks, const struct link *const *causes)
{
    size_t *walks = g_new0(size_t, clocks->count);
    int found = -1;
    for (size_t start = 0; start < clocks->count && found < 0; start++) {
        size_t at = start;
        for (; causes[at] && !walks[at]; at = causes[at]->from)
            walks[at] = start + 1;
        if (walks[at] == start + 1)
            found = (int)at;
    }
    g_free(walks);
    return found;
}

/* Raises offsets until no message is more than `slack_ns` early, and returns -1; or else leaves them, and
 * returns a process on a cycle of `causes` that no offsets satisfy. */
static int raise_offsets(struct clocks *clocks, struct clock *fit, double slack_ns,
                         const struct link **causes)
{
    g_autofree struct clock *raised = g_memdup2(fit, clocks->count * sizeof *fit);
    memset((void *)causes, 0, clocks->count * sizeof(struct link *));
    for (guint i = 0; i < clocks->links->len; i++) {
        struct link *link = link_at(clocks, i);
        measure(link, fit[link->from].drift, fit[link->to].drift);
        clocks->work += link->size;
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (guint i = 0; i < clocks->links->len; i++) {
            const struct link *link = link_at(clocks, i);
            double least_ns = raised[link->from].offset_ns - link->least_ns + MARGIN_NS - slack_ns;
            if (raised[link->to].offset_ns + 0.5 >= least_ns)
                continue;
            raised[link->to].offset_ns = least_ns;
            causes[link->to] = link;
            moved = true;
        }
        clocks->work += clocks->links->len + clocks->count + 100;
        int cycle = find_cycle(clocks, causes);
        if (cycle >= 0)
            return cycle;
    }
    memcpy(fit, raised, clocks->count * sizeof *fit);
    return -1;
}

/* The delays round a cycle must add up to more than nothing. False when no drifts within reason do that. */
static bool bend_drifts(const struct clocks *clocks, struct clock *fit, const struct link *const *causes,
                        size_t start)
{
    double *slopes = g_new0(double, clocks->count);
    double lacking_ns = 0;
    size_t at = start;
    do {
        const struct link *link = causes[at];
        lacking_ns += 2 * MARGIN_NS - link->least_ns;
        slopes[link->to] += link->tightest.sent_ns + link->tightest.delay_ns;
        slopes[link->from] -= link->tightest.sent_ns;
        at = link->from;
    } while (at != start);
    double square = 0;
    for (size_t i = 0; i < clocks->count; i++)
        square += slopes[i] * slopes[i];
    double step = square > 0 ? OVERSHOOT * lacking_ns / square : 0;
    bool is_within_reason = step > 0;
    for (size_t i = 0; i < clocks->count; i++) {
        fit[i].drift += step * slopes[i];
        is_within_reason &= fabs(fit[i].drift) <= MAX_DRIFT;
    }
    g_free(slopes);
    return is_within_reason;
}

double clocks_solve(struct clocks *clocks, struct clock *fit)
{
    if (already_holds(clocks, fit))
        return 0;
    fit_along_tree(clocks, fit);
    g_autofree struct clock *in_pairs = g_memdup2(fit, clocks->count * sizeof *fit);
    const struct link **causes = g_new(const struct link *, clocks->count);
    int cycle = 0;
    while ((cycle = raise_offsets(clocks, fit, 0, causes)) >= 0 && clocks->work < WORK_BUDGET &&
           bend_drifts(clocks, fit, causes, (size_t)cycle))
        continue;
    double slack_ns = 0;
    if (cycle >= 0) {
        memcpy(fit, in_pairs, clocks->count * sizeof *fit);
        slack_ns = MARGIN_NS;
        while (raise_offsets(clocks, fit, slack_ns, causes) >= 0)
            slack_ns *= 2;
    }
    g_free((void *)causes);
    return slack_ns;
}

void clocks_destroy(struct clocks *clocks)
{
    for (guint i = 0; i < clocks->links->len; i++)
        g_free(link_at(clocks, i)->hull);
    for (size_t i = 0; i < clocks->count; i++)
        g_free(clocks->rows[i]);
    g_array_unref(clocks->links);
    g_free((void *)clocks->rows);
    g_free(clocks);
}

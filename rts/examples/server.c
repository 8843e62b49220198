/* A request server. The load is light, then comes in a burst, then is light again. Each request is a span
 * with three inside it: it allocates, makes a foreign call, and computes.
 * The answer sums, over the requests, the nodes parsed and the result of rendering. */
#include "workload.h"

#include <stdatomic.h>

enum {
    BACKLOG = 64,
    PARSE_DEPTH = 12
};

static uint64_t requests = 600;
static uint64_t handlers = 8;
static uint64_t render_us = 250;
static uint64_t db_us = 300;

static rt_channel *backlog;
static rt_lock *totals_lock;
static uint64_t total;
static _Atomic int64_t in_flight;
static const evt_type *response;
static struct {
    evt_symbol request, parse, db, render, in_flight;
} names;

static void count_in_flight(const rt_thread *self, int64_t change)
{
    evt_counter(rt_trace(self), names.in_flight, atomic_fetch_add(&in_flight, change) + change);
}

static uint64_t serve(rt_thread *self, uint64_t id, rt_value *document)
{
    rt_span_begin(self, names.parse);
    *document = tree_build(self, PARSE_DEPTH);
    rt_span_end(self, names.parse);

    rt_span_begin(self, names.db);
    rt_foreign(self, await_reply, &(uint64_t){ db_us * RT_US });
    rt_span_end(self, names.db);

    rt_span_begin(self, names.render);
    uint64_t page = compute(self, id, render_us);
    page += tree_count(*document);
    rt_span_end(self, names.render);
    return page;
}

static rt_value handle(rt_thread *self, rt_value index)
{
    (void)index;
    static const char *const paths[] = { "/", "/search", "/cart" };
    rt_value document = RT_NIL;
    RT_KEEP(self, document);
    for (rt_value request = RT_NIL; (request = rt_take(self, backlog)) != RT_NIL;) {
        uint64_t id = rt_number_of(request);
        rt_span_begin(self, names.request);
        uint64_t page = serve(self, id, &document);
        rt_acquire(self, totals_lock);
        total += page;
        rt_release(self, totals_lock);
        evt_emit_declared(rt_trace(self), response,
                          (evt_value[]){ { .u = id }, { .text = evt_string(paths[id % 3]) }, { .u = page } });
        rt_span_end(self, names.request);
        count_in_flight(self, -1);
    }
    return rt_number(0);
}

static void accept_requests(rt_thread *self, const char *phase, uint64_t from, uint64_t to, uint64_t gap_us)
{
    evt_marker(rt_trace(self), phase);
    for (uint64_t id = from; id < to; id++) {
        count_in_flight(self, 1);
        rt_put(self, backlog, rt_number(id));
        if (gap_us > 0)
            rt_sleep(self, gap_us * RT_US);
    }
}

static rt_value run(rt_thread *self, rt_value unused)
{
    (void)unused;
    backlog = rt_channel_create(self, "backlog", BACKLOG);
    totals_lock = rt_lock_create(self, "totals");
    team_spawn(self, handlers, "handler", handle);
    evt_message(rt_trace(self), "listening", 9);
    accept_requests(self, "morning", 0, requests / 6, 4 * render_us);
    accept_requests(self, "burst", requests / 6, requests - requests / 4, 0);
    rt_dump_threads(self);
    accept_requests(self, "evening", requests - requests / 4, requests, 3 * render_us);
    evt_marker(rt_trace(self), "closing");
    for (uint64_t i = 0; i < handlers; i++)
        rt_put(self, backlog, RT_NIL);
    team_join(self);
    return print_answer(total);
}

int main(int argc, char **argv)
{
    static const struct rt_parameter parameters[] = {
        { "requests", &requests, 1, UINT32_MAX, "requests to serve" },
        { "threads", &handlers, 1, MAX_TEAM, "threads that handle them" },
        { "render", &render_us, 0, 1000000, "microseconds of computing in each" },
        { "db", &db_us, 0, 1000000, "microseconds in each one's foreign call" },
        { NULL },
    };
    struct rt_options options = { 0 };
    rt_configure(&options, &(struct rt_usage){ "Serves requests, with spans.", parameters }, argc, argv);
    names.request = evt_name("request");
    names.parse = evt_name("parse");
    names.db = evt_name("db");
    names.render = evt_name("render");
    names.in_flight = evt_name("in flight");
    response = evt_declare("response", "id:count path:text checksum:count");
    return rt_run(&options, run);
}

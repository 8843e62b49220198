/* api_tour [WORD...] [+trace flags]: prints its remaining arguments, and emits one of everything.
 * It is also compiled as C++, and with tracing compiled out. The first word may choose another scene. */
#include <evtrace.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static const evt_topic *sanity;
static char filler[EVT_CHUNK_SIZE + 1];

static void tour(evt_cap *cap)
{
    int id = 7;
    EVT(cap, thread_create, .thread = 7);
    EVT(cap, thread_label, .thread = 7, .label = evt_string("worker"));
    EVT(cap, thread_run, .thread = 7);
    evt_span span = evt_span_begin(cap, evt_name("request"));
    evt_message(cap, "ready", 5);
    evt_message(cap, NULL, 0);
    evt_marker(cap, "phase");
    evt_counter(cap, evt_name("depth"), -3);
    evt_value values[3];
    values[0].i = -id;
    values[1].f = 0.25;
    values[2].text = evt_string("/index");
    evt_emit_declared(cap, evt_declare("hit", "delta:int share:float path:text"), values);
    evt_span_end(cap, span);
    EVT(cap, thread_stop, .thread = 7, .reason = EVT_STOP_YIELD);
    EVT_SAME_TIME(cap, gc_begin);
    EVT(cap, gc_end);
    EVT(cap, method_call, .method = evt_intern("each", "Array", "array.rb", 3));

    evt_debug(NULL, sanity, "heap of %d objects\n", id);
    evt_debug_line line;
    evt_debug_begin(&line, cap, sanity);
    for (int i = 1; i <= 3; i++)
        evt_debug_append(&line, "[%d]", i);
    evt_debug_end(&line);
}

static void switch_classes(evt_cap *cap)
{
    uint32_t before = evt_classes();
    evt_marker(cap, "first");
    evt_set_classes(EVT_CLASS_GC);
    evt_marker(cap, "hidden");
    EVT(cap, gc_begin);
    evt_set_classes(before);
    evt_marker(cap, "last");
}

/* Around each limit, and at every distance from a chunk's end. */
static void send_sizes(evt_cap *cap)
{
    static const size_t limits[] = { 1, 64, EVT_INLINE_TEXT, EVT_MAX_TEXT, EVT_CHUNK_DATA, EVT_CHUNK_SIZE };
    for (size_t i = 0; i < sizeof limits / sizeof limits[0]; i++)
        for (size_t size = limits[i] - 1; size <= limits[i] + 1; size++)
            evt_message(cap, filler, size);
    for (size_t size = 0; size < 64; size++) {
        evt_message(cap, filler, EVT_MAX_TEXT);
        evt_message(cap, filler, size + EVT_CHUNK_DATA - EVT_MAX_TEXT - 100);
        evt_message(cap, filler, 40);
    }
}

static void declare_badly(evt_cap *cap)
{
    evt_declare("once", "a:count");
    evt_emit_declared(cap, evt_declare("once", "a:text"), NULL);
    evt_emit_declared(cap, evt_declare("thread_run", "a:count"), NULL);
    evt_emit_declared(cap, evt_declare("untyped", "a"), NULL);
    evt_emit_declared(cap, evt_declare("reserved", "cap:count"), NULL);
    evt_emit_declared(cap, evt_declare("twice", "a:count a:count"), NULL);
    evt_emit_declared(cap, evt_declare("empty", ""), NULL);
}

static void *chatter(void *unused)
{
    for (size_t i = 0; i < 300; i++) {
        evt_debug_line line;
        evt_message(evt_cap_self(), filler, i % 2 ? 10 : 9000);
        evt_debug_begin(&line, evt_cap_self(), sanity);
        for (int part = 0; part < 3; part++)
            evt_debug_append(&line, "[%d]", part);
        evt_debug_end(&line);
    }
    return unused;
}

int main(int argc, char **argv)
{
    sanity = evt_debug_topic("sanity", "checks of the heap");
    if (evt_start(&argc, argv) != 0)
        return 2;
    for (char **word = argv + 1; *word; word++)
        puts(*word);
    memset(filler, 'x', sizeof filler);
    const char *scene = argv[1] ? argv[1] : "";
    pthread_t threads[4];
    if (strcmp(scene, "switch") == 0) {
        switch_classes(evt_cap_self());
    } else if (strcmp(scene, "sizes") == 0) {
        send_sizes(evt_cap_self());
    } else if (strcmp(scene, "declare") == 0) {
        declare_badly(evt_cap_self());
    } else if (strcmp(scene, "chatter") == 0) {
        for (size_t i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, chatter, NULL);
        for (size_t i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    } else {
        tour(evt_cap_self());
    }
    evt_stop();
    return evt_dump("too late", NULL, 0);
}

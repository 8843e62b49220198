/* A dependency that comes from another process, as a matched message gives it. */
#include "unit.h"

#include "why/path.h"

#include <glib/gstdio.h>

struct post {
    struct trail *trail;
    struct departure letter;
};

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct post *post = state;
    const struct thread *thread = model_lane_of(model, event)->thread;
    if (event->kind == EVT_KIND_message_send)
        post->letter = trail_depart(post->trail, model, thread);
    else
        trail_arrive(post->trail, model, thread, &post->letter);
}

static const struct analysis posting = { sizeof(struct post), .on_event = on_event,
                                         .kinds = ANALYSIS_KINDS(EVT_KIND_message_send,
                                                                 EVT_KIND_message_receive) };

#define LINE(time, event, rest) "{\"time_ns\":" #time ",\"event\":\"" #event "\"" rest "}\n"
#define ONE ",\"thread\":1"

static struct model *read_exchange(const char *folder, evlog_reader **reader, struct trail **trail)
{
    static const char *const texts[] = {
        LINE(0, thread_run, ONE) LINE(10, thread_stop, ONE ",\"reason\":\"message\"")
            LINE(90, thread_run, ONE) LINE(90, message_receive, "")
                LINE(100, thread_stop, ONE ",\"reason\":\"finished\""),
        LINE(0, thread_run, ONE) LINE(70, message_send, "")
            LINE(75, thread_stop, ONE ",\"reason\":\"finished\""),
    };
    char *paths[2];
    for (int i = 0; i < 2; i++) {
        paths[i] = g_strdup_printf("%s/%d.jsonl", folder, i);
        assert_true(g_file_set_contents(paths[i], texts[i], -1, NULL));
    }
    char error[EVLOG_ERROR_SIZE];
    *reader = evlog_open((const char *const *)paths, 2, NULL, error);
    assert_non_null(*reader);
    struct selection all = selection_everything();
    struct model *model = model_create(*reader, &all);
    struct post *post = model_watch(model, &posting, NULL);
    *trail = post->trail = trail_watch(model);
    g_autofree void *batch = g_malloc(EVLOG_MIN_BATCH);
    for (size_t size = 0; (size = evlog_read(*reader, batch, EVLOG_MIN_BATCH));)
        model_feed(model, batch, size);
    model_finish(model, 0, NULL);
    for (int i = 0; i < 2; i++) {
        g_unlink(paths[i]);
        g_free(paths[i]);
    }
    return model;
}

static void check_path(const struct delay *delay, uint64_t senders_ns)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    evlog_reader *reader = NULL;
    struct trail *trail = NULL;
    struct model *model = read_exchange(folder, &reader, &trail);
    uint64_t sender = UINT64_C(1) << EVLOG_PROCESS_SHIFT | 1;
    struct path path;
    path_walk(&path, model, trail_records(trail), delay, 10);

    size_t count = 0;
    const struct tally_row *rows = tally_settle(path.spent, &count);
    assert_int_equal(count, 3);
    assert_memory_equal(&rows[0], (&(struct tally_row){ senders_ns, sender, 0, DOING_RUNNING }),
                        sizeof *rows);
    const struct tally_row *transit = &rows[rows[1].doing == DOING_TRANSIT ? 1 : 2];
    assert_memory_equal(transit, (&(struct tally_row){ 20, 1, 0, DOING_TRANSIT }), sizeof *rows);
    assert_int_equal(trail_deepest(trail).work_ns, 80);
    rows = tally_settle(path.waits, &count);
    assert_int_equal(count, !delay->is_run);
    assert_true(delay->is_run || (rows->thread == sender && rows->ns == 80));

    path_release(&path);
    model_destroy(model);
    evlog_close(reader);
    g_rmdir(folder);
}

static void the_run_crosses_to_the_sender(void **state)
{
    (void)state;
    check_path(&(struct delay){ 100, .is_run = true }, 70);
}

static void a_thread_crosses_back_where_its_wait_began(void **state)
{
    (void)state;
    check_path(&(struct delay){ 100, .thread = 1 }, 60);
}

UNIT_TESTS(cmocka_unit_test(the_run_crosses_to_the_sender),
           cmocka_unit_test(a_thread_crosses_back_where_its_wait_began))

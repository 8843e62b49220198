/* Hooks, tracepoints and the checkers. The leak checker watches over every test here. */
#include "unit.h"

#include <evtrace_hooks.h>

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static char trail[64];
static uint64_t leak_check;

static int begin_test(void **state)
{
    (void)state;
    trail[0] = '\0';
    leak_check = evt_leak_check_begin();
    return 0;
}

static int end_test(void **state)
{
    (void)state;
    return evt_leak_check_end(leak_check) > 0 || evt_hooks_pending() > 0 || EVT_ENABLED(line);
}

static int emit_line(void)
{
    return EVT(evt_cap_self(), line, .position = 0);
}

static void leave_trail(void *text)
{
    g_strlcat(trail, text, sizeof trail);
}

static int note(const evt_event *event, void *text)
{
    (void)event;
    leave_trail(text);
    return 0;
}

static void add(evt_hook_function *run, const char *text, uint64_t thread)
{
    assert_int_equal(evt_hook_add(&(evt_hook){ run, (void *)text, evt_events_of(EVT_KIND_line), thread }), 0);
}

static void *emit_elsewhere(void *unused)
{
    emit_line();
    return unused;
}

static void on_another_thread(void *(*run)(void *))
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run, NULL), 0);
    pthread_join(thread, NULL);
}

static void thread_hooks_run_first_and_only_there(void **state)
{
    (void)state;
    add(note, "t", evt_this_thread());
    add(note, "a", 0);
    add(note, "b", 0);
    emit_line();
    on_another_thread(emit_elsewhere);
    EVT(evt_cap_self(), gc_begin);
    assert_string_equal(trail, "tbaba");
    assert_int_equal(evt_hook_remove_all(evt_this_thread()), 1);
    assert_int_equal(evt_hook_remove_all(0), 2);
}

static int fail_with_7(const evt_event *event, void *text)
{
    return note(event, text) + 7;
}

static void removal_chooses_by_function_and_data(void **state)
{
    (void)state;
    static const char a[] = "a";
    add(fail_with_7, a, 0);
    add(note, a, 0);
    add(note, "b", 0);
    add(note, NULL, 0);
    assert_int_equal(evt_hook_remove(NULL), 0);
    assert_int_equal(evt_hook_remove_with(note, NULL), 1);
    assert_int_equal(evt_hook_remove_with(note, a), 1);
    assert_int_equal(evt_hooks_active(), 2);
    emit_line();
    assert_string_equal(trail, "ba");
    assert_int_equal(evt_hook_remove(note), 1);
    assert_int_equal(evt_hook_remove(fail_with_7), 1);
    assert_int_equal(evt_hook_add(&(evt_hook){ .run = note }), EINVAL);
    assert_int_equal(evt_hook_add(&(evt_hook){ .events = evt_events_in(EVT_CLASS_ALL) }), EINVAL);
}

static void an_error_stops_dispatch_and_reaches_the_emitter(void **state)
{
    (void)state;
    add(note, "a", 0);
    assert_int_equal(emit_line(), 0);
    add(fail_with_7, "!", evt_this_thread());
    assert_int_equal(emit_line(), 7);
    assert_string_equal(trail, "a!");
    evt_hook_remove_all(0);
}

static void a_gate_closes_with_its_last_hook(void **state)
{
    (void)state;
    add(note, "a", 0);
    evt_hook_add(&(evt_hook){ fail_with_7, "b", evt_events_in(EVT_CLASS_LINE | EVT_CLASS_GC) });
    assert_true(EVT_ENABLED(gc_end) && !EVT_ENABLED(method_call));
    evt_hook_remove(fail_with_7);
    assert_true(EVT_ENABLED(line) && !EVT_ENABLED(gc_end));
    evt_hook_remove(note);
}

static void emit_in_handler(int signal)
{
    (void)signal;
    emit_line();
}

static int emit_again(const evt_event *event, void *text)
{
    raise(SIGUSR1);
    return note(event, text) + emit_line();
}

static void hooks_are_not_entered_again_or_in_a_suppressed_scope(void **state)
{
    (void)state;
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = emit_in_handler }, NULL);
    add(emit_again, "a", 0);
    emit_line();
    evt_suppress_begin(evt_cap_self());
    evt_suppress_begin(evt_cap_self());
    evt_suppress_end();
    emit_line();
    assert_string_equal(trail, "a");
    on_another_thread(emit_elsewhere);
    evt_suppress_end();
    emit_line();
    assert_string_equal(trail, "aaa");
    evt_hook_remove(emit_again);
}

static int remove_all_and_add(const evt_event *event, void *text)
{
    assert_int_equal(evt_hook_remove_all(0), 2);
    assert_int_equal(evt_hooks_pending(), 2);
    assert_int_equal(evt_hooks_wait(), EDEADLK);
    add(note, "n", 0);
    return note(event, text);
}

static void a_hook_may_remove_and_add_hooks(void **state)
{
    (void)state;
    add(note, "never", 0);
    evt_hook_add(&(evt_hook){ remove_all_and_add, "r", evt_events_of(EVT_KIND_line), 0, leave_trail });
    emit_line();
    assert_string_equal(trail, "rr");
    emit_line();
    assert_string_equal(trail, "rrn");
    evt_hook_remove(note);
}

static sem_t entered;
static sem_t may_leave;

static int linger(const evt_event *event, void *text)
{
    (void)event, (void)text;
    sem_post(&entered);
    sem_wait(&may_leave);
    return 0;
}

static void *move_data(void *data, void *count)
{
    ++*(int *)count;
    return (char *)data + 1;
}

static void data_is_released_only_after_the_last_thread_leaves(void **state)
{
    (void)state;
    sem_init(&entered, 0, 0);
    sem_init(&may_leave, 0, 0);
    evt_hook_add(&(evt_hook){ linger, "-released", evt_events_of(EVT_KIND_line), 0, leave_trail });
    pthread_t thread;
    pthread_create(&thread, NULL, emit_elsewhere, NULL);
    sem_wait(&entered);
    evt_hook_remove(linger);
    assert_true(evt_hooks_active() == 0 && evt_hooks_pending() == 1);
    int visited = 0;
    evt_hooks_visit(move_data, &visited);
    assert_string_equal(trail, "");

    /* In a child that thread is gone, and nothing waits for it. */
    pid_t child = fork();
    if (child == 0)
        _exit(evt_hooks_wait() == 0 && strcmp(trail, "released") == 0 ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);

    sem_post(&may_leave);
    assert_int_equal(evt_hooks_wait(), 0);
    assert_string_equal(trail, "released");
    pthread_join(thread, NULL);
    assert_int_equal(status, 0);
}

static evt_place seen;
static evt_tracepoint *bystander;

static int look(evt_tracepoint *tracepoint, void *text)
{
    assert_null(evt_tracepoint_event(bystander));
    leave_trail(text);
    return evt_tracepoint_place(tracepoint, &seen);
}

static evt_tracepoint *create(evt_tracepoint_function *run, const char *text)
{
    return evt_tracepoint_create(
        &(evt_tracepoint_spec){ run, (void *)text, evt_events_in(EVT_CLASS_ALL), leave_trail });
}

static void a_tracepoint_is_switched_on_and_off(void **state)
{
    (void)state;
    evt_tracepoint *tracepoint = create(look, "a");
    for (int round = 0; round < 2; round++) {
        emit_line();
        assert_false(evt_tracepoint_is_enabled(tracepoint));
        assert_int_equal(evt_tracepoint_enable(tracepoint, 0), 0);
        assert_int_equal(evt_tracepoint_enable(tracepoint, 0), 0);
        assert_int_equal(evt_tracepoint_enable(tracepoint, 5), EBUSY);
        assert_true(evt_tracepoint_is_enabled(tracepoint));
        emit_line();
        assert_true(round ? evt_hook_remove_all(0) == 1 : evt_tracepoint_disable(tracepoint));
        assert_false(evt_tracepoint_disable(tracepoint));
    }
    evt_tracepoint_enable(tracepoint, evt_this_thread());
    on_another_thread(emit_elsewhere);
    assert_string_equal(trail, "aa");
    evt_tracepoint_destroy(tracepoint);
    assert_string_equal(trail, "aaa");
    assert_null(evt_tracepoint_create(&(evt_tracepoint_spec){ .run = look }));
}

static void a_tracepoint_tells_its_place_only_inside_its_callback(void **state)
{
    (void)state;
    evt_tracepoint *tracepoint = create(look, "");
    bystander = create(look, "");
    evt_tracepoint_enable(tracepoint, 0);
    evt_symbol each = evt_intern("each", "Set", "set.rb", 12);
    assert_int_equal(EVT(evt_cap_self(), block_call, .method = each, .receiver = trail, .frame = &seen), 0);
    assert_true(seen.kind == EVT_KIND_block_call && seen.line == 12 && seen.receiver == trail &&
                seen.frame == &seen);
    g_autofree char *words = g_strjoin(" ", seen.event, seen.class_name, seen.method, seen.file, NULL);
    assert_string_equal(words, "block_call Set each set.rb");
    EVT(evt_cap_self(), raise, .exception = evt_name("KeyError"), .position = each);
    assert_true(strcmp(seen.type, "KeyError") == 0 && strcmp(seen.method, "each") == 0);
    EVT(evt_cap_self(), class_begin, .name = evt_name("Set"));
    assert_true(strcmp(seen.class_name, "Set") == 0 && !*seen.method);
    EVT(evt_cap_global(), thread_label, .thread = 1, .label = evt_string("main"));
    assert_true(strcmp(seen.event, "thread_label") == 0 && !*seen.file);

    assert_int_equal(evt_tracepoint_place(tracepoint, &seen), EPERM);
    assert_null(evt_tracepoint_event(tracepoint));
    evt_tracepoint_destroy(tracepoint);
    evt_tracepoint_destroy(bystander);
    bystander = NULL;
}

static int destroy_itself(evt_tracepoint *tracepoint, void *text)
{
    evt_tracepoint_destroy(tracepoint);
    assert_int_equal(evt_tracepoint_enable(tracepoint, 0), EINVAL);
    assert_string_equal(trail, "");
    return look(tracepoint, text);
}

static void a_tracepoint_may_destroy_itself(void **state)
{
    (void)state;
    evt_tracepoint_enable(create(destroy_itself, "a"), 0);
    assert_int_equal(emit_line(), 0);
    assert_string_equal(trail, "aa");
}

static void a_collector_moves_the_data_of_hooks_and_tracepoints(void **state)
{
    (void)state;
    evt_balance_check *check = evt_balance_check_begin(false);
    evt_tracepoint *enabled = create(look, "-e");
    evt_tracepoint *disabled = create(look, "-d");
    evt_tracepoint_enable(enabled, 0);
    add(note, "-h", 0);
    int visited = 0;
    evt_hooks_visit(move_data, &visited);
    assert_int_equal(visited, 3);
    evt_tracepoint_enable(disabled, 0);
    emit_line();
    assert_string_equal(trail, "dhe");
    evt_hook_remove(note);
    evt_tracepoint_destroy(enabled);
    evt_tracepoint_destroy(disabled);
    assert_int_equal(evt_balance_check_end(check), 0);
}

static int copy_stop(const evt_event *event, void *stop)
{
    *(struct evt_fields_thread_stop *)stop = *EVT_FIELDS(event, thread_stop);
    return 0;
}

static void fields_that_an_older_program_lacks_are_zero(void **state)
{
    (void)state;
    struct evt_fields_thread_stop stop = { .holder = 9 };
    evt_hook_add(&(evt_hook){ copy_stop, &stop, evt_events_of(EVT_KIND_thread_stop) });
    evt_emit_slowly(evt_cap_self(), EVT_KIND_thread_stop, true, &(uint64_t){ 7 }, sizeof(uint64_t));
    assert_true(stop.thread == 7 && stop.holder == 0);
    evt_hook_remove(copy_stop);
}

static void the_leak_checker_sees_past_equal_counts(void **state)
{
    (void)state;
    add(fail_with_7, "older", 0);
    uint64_t begin = evt_leak_check_begin();
    assert_int_equal(evt_leak_check_end(begin), 0);
    evt_hook_remove(fail_with_7);
    add(note, "leaked", 3);
    assert_int_equal(evt_leak_check_end(begin), 1);
    evt_hook_remove(note);
}

/* A letter calls and its capital returns; '!' is a C function's return from a; a digit is a switch of fiber,
 * and '<' and '>' run green threads 1 and 2. */
static size_t faults_in(const char *script, bool mid_stack)
{
    evt_cap *cap = evt_cap_self();
    evt_balance_check *check = evt_balance_check_begin(mid_stack);
    for (const char *step = script; *step; step++) {
        evt_symbol method = evt_name((char[]){ g_ascii_tolower(*step), '\0' });
        if (g_ascii_islower(*step))
            EVT(cap, method_call, .method = method);
        else if (g_ascii_isupper(*step))
            EVT(cap, method_return, .method = method);
        else if (g_ascii_isdigit(*step))
            EVT(cap, fiber_switch, .fiber = (uint64_t)(*step - '0'));
        else if (*step == '!')
            EVT(cap, c_return, .method = evt_name("a"));
        else
            EVT(cap, thread_run, .thread = *step == '<' ? 1 : 2);
    }
    return evt_balance_check_end(check);
}

static void the_balance_checker_reports_each_slip_once(void **state)
{
    (void)state;
    assert_int_equal(faults_in("abaABAc", false), 0);
    assert_int_equal(faults_in("a1b0A1B", false), 0);
    assert_int_equal(faults_in("<a>b<A>B", false), 0);
    assert_int_equal(faults_in("abcAdD", false), 1);
    assert_int_equal(faults_in("aBA", true), 1);
    assert_int_equal(faults_in("a!A", false), 1);
    assert_int_equal(faults_in("a1A", false), 1);
    assert_int_equal(faults_in("ZaA", false), 1);
    assert_int_equal(faults_in("ZaA", true), 0);
}

#define CHECKED(test) cmocka_unit_test_setup_teardown(test, begin_test, end_test)

UNIT_TESTS(
    CHECKED(thread_hooks_run_first_and_only_there), CHECKED(removal_chooses_by_function_and_data),
    CHECKED(an_error_stops_dispatch_and_reaches_the_emitter), CHECKED(a_gate_closes_with_its_last_hook),
    CHECKED(hooks_are_not_entered_again_or_in_a_suppressed_scope), CHECKED(a_hook_may_remove_and_add_hooks),
    CHECKED(data_is_released_only_after_the_last_thread_leaves), CHECKED(a_tracepoint_is_switched_on_and_off),
    CHECKED(a_tracepoint_tells_its_place_only_inside_its_callback), CHECKED(a_tracepoint_may_destroy_itself),
    CHECKED(a_collector_moves_the_data_of_hooks_and_tracepoints),
    CHECKED(fields_that_an_older_program_lacks_are_zero), CHECKED(the_leak_checker_sees_past_equal_counts),
    CHECKED(the_balance_checker_reports_each_slip_once))

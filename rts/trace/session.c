#include "session.h"

#include "console.h"
#include "gates.h"
#include "invocation.h"
#include "labels.h"
#include "recorder.h"
#include "words.h"
#include "writer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

struct session *_Atomic session_running;

/* Taken before caps_shared_lock. */
static struct lock lifecycle;
static struct session *newest;
static struct session *_Atomic inherited; /* the parent's, in a child that has no log yet */
static _Atomic uint32_t recorded_classes;
static _Atomic uint64_t topics;
static uint32_t generation;
static pid_t owner_pid;
static pthread_key_t starter_key;
static _Atomic bool starter_has_exited;

uint64_t session_topics(void)
{
    return topics;
}

bool session_starter_has_exited(void)
{
    return starter_has_exited;
}

static void set_classes(uint32_t classes, bool on)
{
    recorded_classes = classes;
    gates_record(on ? classes | EVT_CLASS_META : 0, generation);
}

static void make_run_id(uint8_t run_id[FORMAT_RUN_ID_SIZE])
{
    uint64_t words[2] = { 0 };
    (void)!getrandom(words, sizeof words, GRND_NONBLOCK);
    words[0] ^= os_clock_ns(CLOCK_REALTIME);
    words[1] ^= (uint64_t)getpid();
    memcpy(run_id, words, FORMAT_RUN_ID_SIZE);
}

static bool open_log(struct session *session, bool is_descendant)
{
    char path[PATH_MAX];
    enum logfile_naming naming = invocation_log_path(session->options.out, is_descendant, path);
    struct sealer *sealer = session->flusher.sealer = sealer_create(&session->clock.calibration);
    if (!sealer)
        os_warn("cannot start tracing: %s", strerror(errno));
    if (!sealer || !logfile_open(&sealer->log, path, naming)) {
        sealer_destroy(sealer);
        return false;
    }
    memcpy(session->path, sealer->log.file.path, sizeof session->path);
    session->is_piped = !sealer->log.is_regular;
    recorder_list(session->path);
    make_run_id(session->run_id);
    errno = 0;
    if (pool_open(&session->pool, sealer->log.is_regular ? session->path : NULL, session->run_id) &&
        flusher_start(session, naming == LOGFILE_REPLACE))
        return true;
    if (!sealer->log.warned)
        os_warn("cannot start tracing: %s", strerror(errno));
    dumps_end();
    if (sealer->log.is_regular && sealer->log.size == 0)
        held_unlink(&sealer->log.file);
    pool_retire(&session->pool);
    held_unlink(&session->pool.file);
    held_close(&session->pool.file);
    logfile_close(&sealer->log, false);
    sealer_destroy(sealer);
    return false;
}

static void announce(void *session, const struct emission *emission)
{
    writer_send(session, cap_of(evt_cap_global()), true, emission);
}

/* Under the lifecycle lock. */
static void begin(const struct options *options, uint32_t classes, bool is_descendant)
{
    struct session *session = calloc(1, sizeof *session);
    if (session) {
        session->earlier = newest;
        newest = session;
        session->generation = ++generation;
        session->classes = classes;
        session->options = *options;
        clock_start(&session->clock, options->to_stderr || options->monotonic);
    }
    /* No name may be interned between the log's first definitions and the session's publication. */
    lock_take(&caps_shared_lock);
    bool began = session && (options->to_stderr ? console_prepare() : open_log(session, is_descendant));
    topics = options->topics;
    /* Gates open one by one. Publishing the session after them starts all kinds of event at one moment. */
    set_classes(began ? classes : 0, began);
    session_running = began ? session : NULL;
    inherited = NULL;
    lock_give(&caps_shared_lock);
    if (!began)
        return;
    owner_pid = getpid();
    starter_has_exited = false;
    pthread_setspecific(starter_key, session);
    invocation_tell(session->clock.wall_ns ? os_clock_ns(CLOCK_REALTIME) : 0, announce, session);
    if (!options->to_stderr)
        restater_request(&session->flusher.restater);
}

struct session *session_resume_in_child(void)
{
    if (!inherited)
        return session_current();
    int saved_errno = errno;
    lock_take(&lifecycle);
    if (inherited)
        begin(&inherited->options, recorded_classes, true);
    lock_give(&lifecycle);
    errno = saved_errno;
    return session_current();
}

static void before_fork(void)
{
    lock_take(&lifecycle);
    lock_take(&caps_shared_lock);
    lock_take(&rotation_lock);
}

static void after_fork(void)
{
    lock_give(&rotation_lock);
    lock_give(&caps_shared_lock);
    lock_give(&lifecycle);
}

/* The child gets a log only at its first event, since most children go straight to exec(). */
static void after_fork_in_child(void)
{
    int saved_errno = errno;
    struct session *session = session_running;
    if (session && !session->options.to_stderr) {
        pool_retire_in_child(&session->pool);
        held_close(&session->pool.file);
        logfile_close(&session->flusher.sealer->log, true);
        session_running = NULL;
        inherited = session;
        generation++;
        set_classes(recorded_classes, true);
    }
    owner_pid = getpid();
    labels_forget(EVT_KIND_thread_label);
    caps_reset_in_child();
    console_reset_in_child();
    restater_reset_in_child();
    after_fork();
    errno = saved_errno;
}

static void note_starter_exit(void *session)
{
    (void)session;
    starter_has_exited = true;
}

__attribute__((constructor(101))) static void watch_process(void)
{
    pthread_key_create(&starter_key, note_starter_exit);
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static __attribute__((noinline)) bool await_pipe(struct held *pipe, const char *out, bool is_descendant)
{
    char path[PATH_MAX];
    return invocation_log_path(out, is_descendant, path) != LOGFILE_REPLACE || logfile_await_pipe(pipe, path);
}

/* The lifecycle lock blocks signals, so a pipe is awaited without it. */
static void begin_when_ready(const struct options *options, bool is_descendant)
{
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    /* On the heap, since the caller's stack may be small. */
    struct held *pipe = calloc(1, sizeof *pipe);
    bool is_ready = !pipe || options->to_stderr || await_pipe(pipe, options->out, is_descendant);
    lock_take(&lifecycle);
    if (is_ready && !session_running) {
        labels_forget(EVT_KIND_thread_label);
        labels_forget(EVT_KIND_object_label);
        begin(options, flags_classes(options), is_descendant);
    }
    lock_give(&lifecycle);
    if (pipe)
        held_close(pipe);
    free(pipe);
    pthread_setcancelstate(cancel_state, NULL);
}

static int start(struct options *options, bool parsed, int argc, char **argv)
{
    if (!parsed || !flags_check(options)) {
        os_warn("%s", options->error);
        return 2;
    }
    if (options->help) {
        flags_print_help(stdout);
        exit(0);
    }
    int saved_errno = errno;
    lock_take(&lifecycle);
    if (!session_running && (argv || options->on))
        invocation_keep_arguments(argc, argv);
    bool starts = options->on && !session_running;
    bool is_descendant = starts && invocation_claim_out(options->out, argv != NULL);
    lock_give(&lifecycle);
    if (starts)
        begin_when_ready(options, is_descendant);
    errno = saved_errno;
    return 0;
}

int evt_start(int *argc, char **argv)
{
    struct options options = { 0 };
    bool parsed = invocation_take_flags(&options, argc, argv);
    return start(&options, parsed, argc ? *argc : 0, argc ? argv : NULL);
}

int evt_start_with(const char *flags)
{
    struct options options = { 0 };
    bool parsed = flags_parse_words(&options, flags ? flags : "");
    return start(&options, parsed, 0, NULL);
}

/* Ends a log that goes to a pipe, and waits for that without the lifecycle lock, which blocks signals. */
static void drain_pipe(void)
{
    lock_take(&lifecycle);
    struct session *session = session_running;
    bool drains = owner_pid == getpid() && session && session->is_piped;
    if (drains) {
        restater_stop(&session->flusher.restater);
        flusher_ask_to_stop(session);
    }
    lock_give(&lifecycle);
    if (drains)
        pool_await_retirement(&session->pool);
}

void evt_stop(void)
{
    int saved_errno = errno;
    drain_pipe();
    lock_take(&lifecycle);
    struct session *session = session_running;
    /* A child of vfork() or clone() that calls exit() has no flusher to stop. */
    if (owner_pid == getpid()) {
        /* The log ends before the gates close, one by one, so that its last events have no holes. */
        if (session && !session->options.to_stderr) {
            restater_stop(&session->flusher.restater);
            flusher_stop(session);
        }
        session_running = inherited = NULL;
        set_classes(0, false);
        dumps_end();
    }
    lock_give(&lifecycle);
    errno = saved_errno;
}

/* A destructor runs after the program's own exit handlers, whose events are thus kept. */
__attribute__((destructor(101))) static void stop_at_exit(void)
{
    evt_stop();
}

void evt_flush(void)
{
    struct session *session = session_current();
    if (session && !session->options.to_stderr)
        flusher_flush(session);
}

const char *evt_log_path(void)
{
    const struct session *session = session_for_event();
    return session && !session->options.to_stderr ? session->path : NULL;
}

uint32_t evt_classes(void)
{
    return recorded_classes;
}

void evt_set_classes(uint32_t classes)
{
    classes &= EVT_CLASS_ALL | EVT_CLASS_DEBUG;
    lock_take(&lifecycle);
    bool changes = (session_running || inherited) && classes != recorded_classes;
    if (changes)
        set_classes(classes, true);
    if (session_running)
        session_running->classes = classes;
    lock_give(&lifecycle);
    char list[WORDS_CLASSES_SIZE];
    if (changes)
        EVT(evt_cap_global(), trace_classes, .classes = evt_string(words_list_classes(classes, list)));
}

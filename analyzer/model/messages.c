#include "model/messages.h"

struct waiter {
    enum {
        WAITER_IDLE,
        WAITER_SERVED,  /* it still waits, and has taken `last_sent` */
        WAITER_UNSERVED /* its latest wait ended before any receive was recorded */
    } stage;
    uint64_t begin_ns;
    struct message last_sent;
};

/* Eden's scheduler takes messages on behalf of its threads, and waits for one when none of them can run. */
struct inbox {
    const struct lane *idle_lane; /* from opening the inbox there, to its first message */
    uint64_t served_ns;
};

struct messages {
    struct message_hooks hooks;
    void *context;
    const struct model *model;
    struct pairing *pairing;
    size_t waiter_at;
    struct inbox *inboxes;         /* by process */
    const struct thread *receiver; /* of the event being read */
};

static bool awaits_message(const struct thread *thread)
{
    return thread->state == EVT_THREAD_BLOCKED && thread->reason == EVT_STOP_MESSAGE;
}

static void serve(struct messages *messages, const struct thread *receiver, const struct message *message)
{
    struct waiter *waiter = MODEL_DATA(struct waiter, receiver, messages->waiter_at);
    struct inbox *inbox = &messages->inboxes[message->receive.lane.process];
    if (inbox->idle_lane && !awaits_message(receiver)) {
        uint64_t begin_ns = MAX(MAX(inbox->idle_lane->since_ns, inbox->served_ns), messages->model->begin_ns);
        *inbox = (struct inbox){ NULL, message->receive.time_ns };
        messages->hooks.on_wait(messages->context, messages->model, receiver, begin_ns, message);
    } else if (awaits_message(receiver)) {
        if (waiter->stage != WAITER_SERVED || message->send.time_ns > waiter->last_sent.send.time_ns)
            waiter->last_sent = *message;
        waiter->stage = WAITER_SERVED;
    } else if (waiter->stage == WAITER_UNSERVED) {
        waiter->stage = WAITER_IDLE;
        /* A message that was sent after the wait was over did not end it. */
        if (message->send.time_ns <= receiver->since_ns)
            messages->hooks.on_wait(messages->context, messages->model, receiver, waiter->begin_ns, message);
    }
}

static void on_pair(void *state, const struct route *route, const struct post *send,
                    const struct post *receive)
{
    struct messages *messages = state;
    if (!messages->model->in_window)
        return;
    struct message message = { *route, *send, *receive };
    if (messages->hooks.on_message)
        messages->hooks.on_message(messages->context, messages->model, messages->receiver, &message);
    if (messages->hooks.on_wait && messages->receiver)
        serve(messages, messages->receiver, &message);
}

static void on_unmatched(void *state, const struct route *route, const struct post *post)
{
    const struct messages *messages = state;
    if (messages->hooks.on_unmatched && messages->model->in_window &&
        post->time_ns >= messages->model->begin_ns)
        messages->hooks.on_unmatched(messages->context, messages->model, route, post);
}

/* A receive may be recorded while its thread is still stopped. */
static const struct thread *thread_of(const struct model *model, const struct lane *lane)
{
    const struct thread *stopped =
        !lane->thread && lane->last_thread ? model_find_thread(model, lane->last_thread) : NULL;
    return stopped && awaits_message(stopped) ? stopped : model_current_thread(lane);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct messages *messages = state;
    const struct lane *lane = model_lane_of(model, event);
    if (event->kind == EVT_KIND_inbox_begin || event->kind == EVT_KIND_inbox_end) {
        bool is_idle = event->kind == EVT_KIND_inbox_begin && lane->state == LANE_IDLE;
        messages->inboxes[lane->process->index].idle_lane = is_idle ? lane : NULL;
        return;
    }
    const struct thread *thread = thread_of(model, lane);
    struct post post = { .thread = thread ? thread->id : 0 };
    if (event->kind == EVT_KIND_message_send && messages->hooks.on_send && thread)
        messages->hooks.on_send(messages->context, model, thread, &post);
    messages->receiver = event->kind == EVT_KIND_message_receive ? thread : NULL;
    pairing_feed(messages->pairing, event, &post);
}

static void on_interval(void *state, const struct model *model, const struct thread *thread,
                        const struct interval *interval)
{
    struct messages *messages = state;
    struct waiter *waiter = MODEL_DATA(struct waiter, thread, messages->waiter_at);
    const struct message *cause = waiter->stage == WAITER_SERVED ? &waiter->last_sent : NULL;
    waiter->stage = !cause && awaits_message(thread) ? WAITER_UNSERVED : WAITER_IDLE;
    waiter->begin_ns = interval->begin_ns;
    if (cause)
        messages->hooks.on_wait(messages->context, model, thread, interval->begin_ns, cause);
}

static void on_end(void *state, const struct model *model, struct results *out)
{
    (void)out;
    /* What is in flight as a window closes may yet arrive. */
    if (model->reached_log_end)
        pairing_finish(((struct messages *)state)->pairing);
}

static void release(void *state)
{
    struct messages *messages = state;
    pairing_destroy(messages->pairing);
    g_free(messages->inboxes);
}

static const struct analysis pairing_analysis = {
    .state_size = sizeof(struct messages),
    .kinds = ANALYSIS_KINDS(PAIRING_KINDS, EVT_KIND_inbox_begin, EVT_KIND_inbox_end),
    .sees_unselected = true,
    .on_event = on_event,
    .on_context = on_event,
    .states = 1 << EVT_THREAD_BLOCKED,
    .on_interval = on_interval,
    .on_end = on_end,
    .release = release,
};

const struct pairing *messages_watch(struct model *model, const struct message_hooks *hooks, void *context)
{
    /* Watching every wait is costly, and a single process waits for no other. */
    static struct analysis without_waits;
    without_waits = pairing_analysis;
    without_waits.states = 0;
    without_waits.on_interval = NULL;
    bool has_waits = hooks->on_wait && model->processes->len > 1;
    struct messages *messages = model_watch(model, has_waits ? &pairing_analysis : &without_waits, NULL);
    *messages = (struct messages){
        *hooks,
        context,
        model,
        pairing_create(model->reader, &(struct pairing_hooks){ on_pair, on_unmatched }, messages),
        has_waits ? model_reserve_thread(model, sizeof(struct waiter)) : 0,
        g_new0(struct inbox, model->processes->len),
    };
    messages->hooks.on_wait = has_waits ? hooks->on_wait : NULL;
    return messages->pairing;
}

#include "restater.h"

#include "caps.h"

#define PATIENCE_NS (200 * NS_PER_MS)

typedef void restate_function(evt_cap *cap, void *data);

enum {
    OF_PROGRAM,
    OF_ADAPTER,
    CALLBACKS
};

static struct lock calling;
static struct callback {
    restate_function *_Atomic restate;
    void *data;
} callbacks[CALLBACKS];

static void set_callback(struct callback *callback, restate_function *restate, void *data)
{
    lock_take(&calling);
    callback->data = data;
    callback->restate = restate;
    lock_give(&calling);
}

void evt_set_restater(restate_function *restate, void *data)
{
    set_callback(&callbacks[OF_PROGRAM], restate, data);
}

void evt_set_adapter_restater(restate_function *restate, void *data)
{
    set_callback(&callbacks[OF_ADAPTER], restate, data);
}

static void *run(void *argument)
{
    struct restater *restater = argument;
    for (;;) {
        uint32_t requested = restater->requested;
        if (restater->stopping)
            return NULL;
        if (requested == restater->answered) {
            os_wait(&restater->requested, requested, NS_PER_S);
            continue;
        }
        lock_take(&calling);
        for (const struct callback *callback = callbacks; callback < callbacks + CALLBACKS; callback++)
            if (callback->restate)
                callback->restate(&caps_restated.writers[0].head, callback->data);
        lock_give(&calling);
        os_signal(&restater->answered);
    }
}

bool restater_request(struct restater *restater)
{
    if (!callbacks[OF_PROGRAM].restate && !callbacks[OF_ADAPTER].restate)
        return false;
    lock_take(&restater->control);
    bool is_free = !restater->closed && restater->requested == restater->answered;
    if (is_free && !restater->started)
        restater->started = os_spawn(&restater->thread, "evtrace-restate", run, restater);
    bool accepted = is_free && restater->started;
    if (accepted)
        os_signal(&restater->requested);
    lock_give(&restater->control);
    return accepted;
}

void restater_stop(struct restater *restater)
{
    lock_take(&restater->control);
    bool was_running = !restater->closed && restater->started;
    restater->closed = true;
    lock_give(&restater->control);
    if (!was_running)
        return;
    uint32_t answered = restater->answered;
    if (answered != restater->requested)
        os_wait(&restater->answered, answered, PATIENCE_NS);
    bool is_idle = restater->answered == restater->requested;
    restater->stopping = true;
    os_signal(&restater->requested);
    if (is_idle)
        pthread_join(restater->thread, NULL);
    else
        pthread_detach(restater->thread);
    restater->started = false;
}

void restater_reset_in_child(void)
{
    calling.state = 0;
}

/* A few events for a debugger's probes, hooks and the log to see. It also compiles as C++. */
#include <evtrace_hooks.h>

#include <stdio.h>

EVT_INLINE void call(evt_cap *cap, evt_symbol method, uintptr_t receiver)
{
    EVT(cap, method_call, .method = method, .receiver = (const void *)receiver, .frame = (const void *)16);
}

static int echo(const evt_event *event, void *data)
{
    (void)data;
    evt_place place;
    evt_event_place(event, &place);
    printf("hook %s\n", place.method);
    EVT(event->cap, method_return, .method = EVT_FIELDS(event, method_call)->method);
    return 0;
}

int main(int argc, char **argv)
{
    if (evt_start(&argc, argv) != 0)
        return 2;
    evt_cap *cap = evt_cap_self();
    printf("listeners %d %d %d\n", EVT_ENABLED(method_call), EVT_ENABLED(c_call), EVT_PROBE_ENABLED());
    call(cap, evt_intern("each", "Set", "set.rb", 12), 1);

    evt_hook hook = { echo, NULL, evt_events_of(EVT_KIND_method_call), 0, NULL };
    evt_hook_add(&hook);
    call(cap, evt_intern("add", "Set", "set.rb", 30), 2);
    evt_suppress_begin(cap);
    for (int i = 0; i < 2; i++) {
        EVT(cap, c_call, .method = evt_name("hidden"));
        EVT(cap, method_call, .method = evt_name("hidden"));
        EVT(cap, thread_create, .thread = 5);
    }
    evt_suppress_end();
    call(cap, evt_intern("times", "Integer", "numeric.rb", 7), 3);
    evt_hook_remove(echo);

    EVT(cap, raise, .exception = evt_name("KeyError"), .position = evt_intern("fetch", "Hash", "hash.rb", 9));
    evt_message(cap, "ready, and what follows", 5);
    evt_counter(cap, evt_name("debt"), -3);
    evt_probe("cache", "miss");
    evt_stop();
    return 0;
}

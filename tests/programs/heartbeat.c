/* One busy capability and one that emits a single event, until standard input ends. */
#include <evtrace.h>

#include <poll.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (evt_start(&argc, argv) != 0)
        return 2;
    evt_cap *busy = evt_cap_open();
    evt_cap *idle = evt_cap_open();
    EVT(idle, thread_run, .thread = 1);
    puts("started");
    fflush(stdout);
    for (uint64_t beat = 0; poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, 1) == 0; beat++) {
        EVT(busy, thread_run, .thread = 2);
        evt_counter(busy, evt_name("beat"), (int64_t)beat);
        EVT(busy, thread_stop, .thread = 2, .reason = EVT_STOP_YIELD);
    }
    evt_marker(idle, "done");
    return 0;
}

/* Calls the embedder's restating callback, on a thread of its own. The callback may wait for a lock whose
 * holder waits for the flusher, so the flusher never runs it or waits for it. */
#ifndef RESTATER_H
#define RESTATER_H

#include "os.h"

struct restater {
    pthread_t thread;
    struct lock control; /* over starting and stopping the thread */
    _Atomic bool started;
    bool closed;
    _Atomic bool stopping;
    _Atomic uint32_t requested;
    _Atomic uint32_t answered;
};

/* Asks for one call, and returns at once. False when there is no callback, or the last call is not over. */
bool restater_request(struct restater *restater);
/* Gives a call in progress a moment to finish, and ends the thread. */
void restater_stop(struct restater *restater);
void restater_reset_in_child(void);

#endif

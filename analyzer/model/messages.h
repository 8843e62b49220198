/* Messages as part of the model: who sent each, and which wait it ended. Only those who watch pay for it.
 * Pairing counts messages off, so reading must begin at the start of the logs. */
#ifndef MESSAGES_H
#define MESSAGES_H

#include "model/model.h"
#include "model/pairing.h"

struct message {
    struct route route;
    struct post send;
    struct post receive;
};

/* All are optional. The first sees everything, and the others only the window. */
struct message_hooks {
    /* May fill in the send's cargo. */
    void (*on_send)(void *context, const struct model *model, const struct thread *sender, struct post *send);
    /* `receiver` is NULL when the receive was read before its send. */
    void (*on_message)(void *context, const struct model *model, const struct thread *receiver,
                       const struct message *message);
    /* A wait that began at `begin_ns` is over. Of the messages that it took, this one was sent last. */
    void (*on_wait)(void *context, const struct model *model, const struct thread *thread, uint64_t begin_ns,
                    const struct message *message);
    void (*on_unmatched)(void *context, const struct model *model, const struct route *route,
                         const struct post *post);
};

/* Before any event. The model owns the result. */
const struct pairing *messages_watch(struct model *model, const struct message_hooks *hooks, void *context);

#endif

#include "why/crossings.h"

#include "model/messages.h"

static void on_send(void *trail, const struct model *model, const struct thread *sender, struct post *send)
{
    struct departure departure = trail_depart(*(struct trail **)trail, model, sender);
    send->cargo[0] = departure.span;
    send->cargo[1] = departure.depth.work_ns;
    send->cargo[2] = departure.depth.elapsed_ns;
}

/* A message that was on its way before the wait began is no fault of its sender's. */
static void on_wait(void *trail, const struct model *model, const struct thread *thread, uint64_t begin_ns,
                    const struct message *message)
{
    const struct post *send = &message->send;
    struct departure departure = { send->time_ns >= begin_ns ? send->thread : 0,
                                   send->time_ns,
                                   send->cargo[0],
                                   { send->cargo[1], send->cargo[2] } };
    trail_arrive(*(struct trail **)trail, model, thread, &departure);
}

void crossings_watch(struct model *model, struct trail **trail)
{
    if (model->processes->len > 1)
        messages_watch(model, &(struct message_hooks){ .on_send = on_send, .on_wait = on_wait },
                       (void *)trail);
}

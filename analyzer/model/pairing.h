/* Pairs each receive with its send: in order, among the messages of one route. Memory follows the messages in
 * flight. It needs no model, so that clocks can be aligned before there is one. */
#ifndef PAIRING_H
#define PAIRING_H

#include "evlog.h"

#include <glib.h>

struct route {
    uint64_t from; /* machines; 0 in a collective */
    uint64_t to;
    uint64_t tag;
    uint64_t port;
    uint64_t to_process;
    uint64_t is_collective;
};

/* A send or a receive. The caller fills in `thread` and `cargo`, if it has a use for them. */
struct post {
    uint64_t time_ns;
    uint64_t size;
    uint64_t thread;
    uint64_t cargo[3];
    struct evlog_lane lane;
    bool is_send;
};

/* All are optional. */
struct pairing_hooks {
    /* In a collective, for each receive, with the latest send so far. */
    void (*on_pair)(void *context, const struct route *route, const struct post *send,
                    const struct post *receive);
    /* For a collective that lacks a send or a receive, once, with its latest post. */
    void (*on_unmatched)(void *context, const struct route *route, const struct post *post);
    /* All posts of a finished collective: its sends, then its receives. */
    void (*on_collective)(void *context, const GArray *sends, const GArray *receives);
};

#define PAIRING_KINDS EVT_KIND_machine_begin, EVT_KIND_message_send, EVT_KIND_message_receive, EVT_KIND_gap

struct pairing *pairing_create(const evlog_reader *reader, const struct pairing_hooks *hooks, void *context);
/* Takes an event of PAIRING_KINDS, and ignores any other. */
void pairing_feed(struct pairing *pairing, const evlog_event *event, struct post *post);
/* Reports all that are still unmatched. */
void pairing_finish(struct pairing *pairing);
void pairing_destroy(struct pairing *pairing);

/* Until a process says which machine it is, it is taken for the one of its own number. */
uint64_t pairing_machine(const struct pairing *pairing, size_t process);
/* The process of a machine, or -1 when its log was not given. */
int pairing_process(const struct pairing *pairing, uint64_t machine);
/* True when events are missing, so that counting messages off may pair the wrong ones. */
bool pairing_is_partial(const struct pairing *pairing);
/* True when two runs claim to be one machine, which is put in `machine`. */
bool pairing_is_ambiguous(const struct pairing *pairing, uint64_t *machine);

#endif

/* Numbered events of several kinds, which the tracer's test programs emit and `readback` checks. */
#ifndef SEQUENCE_H
#define SEQUENCE_H

#include <evtrace.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SEQUENCE_WRITERS = 8,
    SEQUENCE_TEXT_SIZE = 64
};

/* What the event with each number is. EVT_KIND_other stands for the declared event "step". */
static inline enum evt_kind sequence_kind(uint64_t number)
{
    return number % 64 == 0   ? EVT_KIND_user_message
           : number % 16 == 0 ? EVT_KIND_user_counter
           : number % 8 == 0  ? EVT_KIND_other
                              : EVT_KIND_message_local;
}

static inline size_t sequence_text(char text[SEQUENCE_TEXT_SIZE], uint64_t writer, uint64_t number)
{
    return (size_t)snprintf(text, SEQUENCE_TEXT_SIZE, "#%" PRIu64 " %" PRIu64 " %" PRIx64, writer, number,
                            number * UINT64_C(0x9E3779B97F4A7C15));
}

struct sequence {
    uint64_t writer;
    uint64_t next;
    evt_symbol name;
    const evt_type *step;
};

static inline struct sequence sequence_of(uint64_t writer)
{
    char name[] = { '#', (char)('0' + writer), '\0' };
    return (struct sequence){ writer, 0, evt_name(name), evt_declare("step", "writer:count number:count") };
}

static inline void sequence_emit(struct sequence *sequence, evt_cap *cap, uint64_t count)
{
    for (; count > 0; count--) {
        char text[SEQUENCE_TEXT_SIZE];
        uint64_t number = sequence->next++;
        enum evt_kind kind = sequence_kind(number);
        if (kind == EVT_KIND_user_message)
            evt_message(cap, text, sequence_text(text, sequence->writer, number));
        else if (kind == EVT_KIND_user_counter)
            evt_counter(cap, sequence->name, -(int64_t)number);
        else if (kind == EVT_KIND_other)
            evt_emit_declared(cap, sequence->step,
                              (evt_value[]){ { .u = sequence->writer }, { .u = number } });
        else
            EVT(cap, message_local, .to_process = sequence->writer, .tag = number);
    }
}

static inline void must(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        _Exit(70);
    }
}

#endif

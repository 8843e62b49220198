/* Writes the events that are not written inline. */
#include "dispatch.h"
#include "gates.h"
#include "labels.h"
#include "names.h"
#include "writer.h"

static void record(struct cap *cap, bool read_clock, const struct emission *emission)
{
    struct session *session = session_for_event();
    if (session)
        writer_send(session, cap, read_clock, emission);
    if (dispatch_suppressed)
        dispatch_divert(&cap->writers[0].head);
}

void emit_to_log(evt_cap *cap, uint32_t kind, bool read_clock, const void *fields, size_t size)
{
    if (!gates_is_recorded(kind))
        return;
    evt_value values[EVT_MAX_FIELDS];
    struct emission emission = emission_of(kind, fields, size, values);
    if (labels_is_kept(kind) && cap_of(cap)->role == ROLE_EVENTS)
        labels_keep(&emission);
    record(cap_of(cap), read_clock, &emission);
}

static __attribute__((noinline)) void emit_declared_slowly(evt_cap *cap, const evt_type *type,
                                                           const evt_value *values)
{
    if (gates_is_recorded(EVT_KIND_user_message))
        record(cap_of(cap), true, &(struct emission){ type->tag, &type->spec, values });
}

void evt_emit_declared(evt_cap *cap, const evt_type *type, const evt_value *values)
{
    uint64_t gate = __atomic_load_n(&gates[EVT_KIND_user_message].whole, __ATOMIC_RELAXED);
    if (!gate || !type)
        return;
    struct emission emission = { type->tag, &type->spec, values };
    struct evt_record open;
    if (!evt_open_record(cap, gate, true, type->plain_bound ? type->plain_bound : emission_bound(&emission),
                         &open)) {
        emit_declared_slowly(cap, type, values);
        return;
    }
    if (type->plain_bound) {
        open.out = evt_put_varint(open.out, emission.tag);
        for (uint32_t i = 0, count = type->spec.field_count; i < count; i++)
            open.out = evt_put_varint(open.out, values[i].u);
    } else {
        open.out = emission_encode(open.out, &emission);
    }
    evt_close_record(cap, &open);
}

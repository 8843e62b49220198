/* Where every event that is not written inline arrives, and is sent on. */
#include "console.h"
#include "gates.h"
#include "labels.h"
#include "names.h"
#include "writer.h"

static void record(struct cap *cap, bool read_clock, const struct emission *emission)
{
    struct session *session = session_for_event();
    if (!session)
        return;
    if (session->options.to_stderr) {
        console_print(session, cap, emission);
    } else if (cap->is_shared) {
        lock_take(&caps_shared_lock);
        writer_record(session, cap, read_clock, emission);
        lock_give(&caps_shared_lock);
    } else {
        writer_record(session, cap, read_clock, emission);
    }
}

int evt_emit_slowly(evt_cap *cap, uint32_t kind, bool read_clock, const void *fields, size_t size)
{
    if (kind >= EVT_KIND_define_symbol || !gates_is_recorded(kind))
        return 0;
    evt_value values[EVT_MAX_FIELDS];
    struct emission emission = emission_of(kind, fields, size, values);
    if (labels_is_kept(kind) && cap_of(cap)->role == ROLE_EVENTS)
        labels_keep(&emission);
    record(cap_of(cap), read_clock, &emission);
    return 0;
}

void evt_emit_declared(evt_cap *cap, const evt_type *type, const evt_value *values)
{
    if (type && gates_is_recorded(EVT_KIND_user_message))
        record(cap_of(cap), true, &(struct emission){ type->tag, &type->spec, values });
}

/* An event in a VM's terms, for hooks and probes, to which a symbol's number means nothing. */
#include "dispatch.h"
#include "names.h"

/* Calls, returns, class bodies and lines all have these fields. */
typedef struct evt_fields_method_call call_fields;
typedef struct evt_fields_raise exception_fields;

const char *places_name(uint64_t id)
{
    const struct evlog_symbol *symbol = names_symbol(id);
    return symbol ? symbol->name.data : "";
}

static void set_position(evt_place *place, uint64_t id)
{
    const struct evlog_symbol *symbol = names_symbol(id);
    if (!symbol)
        return;
    place->method = symbol->name.data;
    place->class_name = symbol->owner.data;
    place->file = symbol->file.data;
    place->line = (uint32_t)symbol->line;
}

static void set_call(evt_place *place, const call_fields *call)
{
    set_position(place, call->method);
    place->receiver = call->receiver;
    place->frame = call->frame;
}

static void set_exception(evt_place *place, const exception_fields *exception)
{
    set_position(place, exception->position);
    place->type = places_name(exception->exception);
    place->receiver = exception->receiver;
    place->frame = exception->frame;
}

/* The kinds that share a layout differ in type, so their fields are copied rather than cast. */
#define COPY_OF(type, event) ((const type *)memcpy(&(type){ 0 }, (event)->fields, sizeof(type)))

void evt_event_place(const evt_event *event, evt_place *place)
{
    *place = (evt_place){ .event = "", .file = "", .method = "", .class_name = "", .type = "" };
    if (!event)
        return;
    place->kind = event->kind;
    place->event = schema_builtin[event->kind].name;
    switch (event->kind) {
    case EVT_KIND_method_call ... EVT_KIND_block_return:
    case EVT_KIND_line:
        set_call(place, COPY_OF(call_fields, event));
        break;
    case EVT_KIND_class_begin:
    case EVT_KIND_class_end:
        set_call(place, COPY_OF(call_fields, event));
        place->class_name = place->method;
        place->method = "";
        break;
    case EVT_KIND_raise:
    case EVT_KIND_rescue:
        set_exception(place, COPY_OF(exception_fields, event));
        break;
    case EVT_KIND_object_create:
        set_position(place, EVT_FIELDS(event, object_create)->position);
        place->type = places_name(EVT_FIELDS(event, object_create)->type);
        place->receiver = (const void *)(uintptr_t)EVT_FIELDS(event, object_create)->address;
        break;
    case EVT_KIND_object_free:
        place->receiver = (const void *)(uintptr_t)EVT_FIELDS(event, object_free)->address;
        break;
    case EVT_KIND_insn_begin:
    case EVT_KIND_insn_end:
        set_position(place, COPY_OF(struct evt_fields_insn_begin, event)->instruction);
        place->frame = COPY_OF(struct evt_fields_insn_begin, event)->frame;
        break;
    default:
        break;
    }
}

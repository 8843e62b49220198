#include "ghc.h"

#include "record.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_DESCRIPTION = 1 << 20,
    MAX_HEADERS = 1024,
    UNDECLARED = -1
};

struct scan {
    struct input *input;
    uint64_t offset;
    bool failed;
};

static uint64_t scan_number(struct scan *scan, size_t size)
{
    struct cursor in = input_peek(scan->input, scan->offset, size);
    const uint8_t *bytes = cursor_take(&in, size);
    scan->failed |= !bytes;
    scan->offset += size;
    return scan->failed ? 0 : ghc_be(bytes, size);
}

static uint64_t tag_of(const char tag[4])
{
    return ghc_be((const uint8_t *)tag, 4);
}

static void scan_tag(struct scan *scan, const char tag[4])
{
    scan->failed |= scan_number(scan, 4) != tag_of(tag);
}

static void scan_past_text(struct scan *scan)
{
    uint64_t size = scan_number(scan, 4);
    scan->failed |= size > MAX_DESCRIPTION;
    scan->offset += size;
}

/* Returns one more than the highest id, or 0 on a fault. */
static uint32_t scan_sizes(struct scan *scan, int32_t sizes[GHC_MAX_ID])
{
    uint32_t limit = GHC_BLOCK_MARKER + 1;
    uint64_t tag = 0;
    scan_tag(scan, "hdrb");
    scan_tag(scan, "hetb");
    while ((tag = scan_number(scan, 4)) == tag_of("etb")) {
        uint64_t id = scan_number(scan, 2);
        scan->failed |= id >= GHC_MAX_ID;
        sizes[id % GHC_MAX_ID] = (int32_t)scan_number(scan, 2);
        limit = MAX_OF(limit, (uint32_t)id + 1);
        scan_past_text(scan);
        scan_past_text(scan);
        scan_tag(scan, "ete");
    }
    scan_tag(scan, "hdre");
    scan_tag(scan, "datb");
    return scan->failed || tag != tag_of("hete") ? 0 : limit;
}

/* GHC 6.12 declared sizes that it did not write. */
static void correct_sizes(int32_t sizes[GHC_MAX_ID])
{
    static const struct {
        uint16_t id;
        int16_t excess;
    } wrong[] = { { 0, 4 }, { 1, 4 },  { 2, 4 },   { 3, 4 },  { 4, 4 },  { 5, 4 },  { 6, 4 },
                  { 8, 4 }, { 15, 4 }, { 17, -2 }, { 64, 4 }, { 67, 8 }, { 68, 8 }, { 69, 8 } };
    if (sizes[0] != 8)
        return;
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        int32_t *size = &sizes[wrong[i].id];
        if (*size != UNDECLARED && *size >= wrong[i].excess && *size < GHC_VARIABLE + wrong[i].excess &&
            *size != GHC_VARIABLE)
            *size -= wrong[i].excess;
    }
}

static const struct ghc_layout *layout_for(uint16_t id, const int32_t sizes[GHC_MAX_ID])
{
    /* Mercury used two ids in 2011 that GHC later gave to sparks. */
    uint16_t meant = sizes[39] != GHC_VARIABLE ? id : id == 39 ? 42 : id == 40 ? 113 : id;
    for (const struct ghc_layout *layout = ghc_layouts; layout < ghc_layouts + ghc_layout_count; layout++) {
        bool is_variable = false;
        if (layout->id == meant && ghc_layout_size(layout, &is_variable) <= (size_t)sizes[id])
            return layout;
    }
    return NULL;
}

int ghc_opaque_type(evlog_reader *reader, uint16_t id)
{
    static const struct field_spec payload = { "payload", EVT_FIELD_text };
    char name[FORMAT_MAX_NAME];
    snprintf(name, sizeof name, "ghc_event_%u", id);
    return reader_add_type(reader, &(struct type_spec){ name, EVT_CLASS_META, 1, &payload, NULL });
}

static void plan_plain(struct ghc_plan *plan, const struct type *type)
{
    size_t end = GHC_EVENT_HEAD;
    for (uint32_t i = 0; i < type->stored_count; i++) {
        enum ghc_wire wire = plan->layout->fields[i].wire;
        if (wire == WIRE_END || wire > WIRE_U64)
            return;
        end += wire;
        plan->offsets[type->stored_slot[i]] = (uint8_t)(end - 8);
        plan->masks[type->stored_slot[i]] = UINT64_MAX >> (64 - 8 * wire);
    }
    plan->plain_size = (uint32_t)end;
}

static bool make_plan(evlog_reader *reader, struct ghc_plan *plan, uint16_t id,
                      const int32_t sizes[GHC_MAX_ID])
{
    *plan =
        (struct ghc_plan){ .size = (uint16_t)sizes[id], .declared = true, .layout = layout_for(id, sizes) };
    if (!plan->layout) {
        int opaque = ghc_opaque_type(reader, id);
        plan->type = (uint16_t)opaque;
        return opaque >= 0;
    }
    struct field_spec fields[GHC_MAX_FIELDS];
    struct type_spec spec = { plan->layout->name, plan->layout->class_bit, 0, fields, NULL };
    for (; plan->layout->fields[spec.field_count].wire != WIRE_END; spec.field_count++)
        fields[spec.field_count] = plan->layout->fields[spec.field_count].spec;
    bool is_variable = false;
    plan->least_size = ghc_layout_size(plan->layout, &is_variable);
    plan->has_extra = !is_variable && plan->size > plan->least_size;
    if (plan->has_extra)
        fields[spec.field_count++] = (struct field_spec){ "extra", EVT_FIELD_text };
    int index = reader_add_type(reader, &spec);
    if (index < 0)
        return false;

    const struct type *type = reader->types[index];
    plan->type = (uint16_t)index;
    plan->head = record_head_word(type, plan->type);
    if (!is_variable && !plan->has_extra && type->info.field_count <= GHC_PLAIN_SLOTS)
        plan_plain(plan, type);
    return true;
}

const char *ghc_read_header(struct ghc *source, uint64_t *offset)
{
    int32_t sizes[GHC_MAX_ID];
    memset(sizes, 0xFF, sizeof sizes);
    struct scan scan = { &source->base.input, *offset, false };
    uint32_t limit = scan_sizes(&scan, sizes);
    if (limit == 0)
        return scan.offset > source->base.input.size ? "is cut short"
                                                     : "is malformed, or has an event id above 4095";
    if (source->header_count++ == MAX_HEADERS)
        return "is past the limit of 1024 restarts";
    correct_sizes(sizes);

    struct ghc_header *header = calloc(1, sizeof *header + limit * sizeof header->plans[0]);
    if (!header)
        return "does not fit in memory";
    header->previous = source->header;
    header->id_limit = limit;
    header->shifted_stops = sizes[58] != UNDECLARED && sizes[59] == UNDECLARED && sizes[17] != UNDECLARED;
    source->header = header;
    for (uint64_t code = 0; code < GHC_STOP_CODES; code++) {
        uint64_t reason = ghc_reason(code, header->shifted_stops);
        header->reasons[code] = reason < GHC_UNKNOWN_REASON ? (uint8_t)reason : 0;
    }
    for (uint32_t id = 0; id < limit; id++)
        if (sizes[id] != UNDECLARED && id != GHC_BLOCK_MARKER &&
            !make_plan(source->base.reader, &header->plans[id], (uint16_t)id, sizes))
            return "has too many event types";
    header->plans[GHC_BLOCK_MARKER].size = GHC_MARKER_SIZE - GHC_EVENT_HEAD;
    header->plans[GHC_BLOCK_MARKER].declared = true;
    *offset = scan.offset;
    return NULL;
}

/* Some releases count one byte too many in an info table's length. Each event shows whether it does. */
static size_t info_table_size(const uint8_t *payload, size_t stated, size_t available)
{
    size_t at = 8;
    for (int strings = 0; strings < 6 && at < MIN_OF(stated, available); strings++)
        at += strnlen((const char *)payload + at, MIN_OF(stated, available) - at) + 1;
    return at + 1 == stated ? at : stated;
}

size_t ghc_event_size(const struct ghc_header *header, const uint8_t *bytes, size_t available)
{
    const size_t variable_head = GHC_EVENT_HEAD + 2;
    if (available < 2)
        return GHC_EVENT_HEAD;
    uint64_t id = ghc_be(bytes, 2);
    if (id >= header->id_limit || !header->plans[id].declared)
        return 0;
    if (header->plans[id].size != GHC_VARIABLE)
        return (size_t)GHC_EVENT_HEAD + header->plans[id].size;
    if (available < variable_head)
        return variable_head;
    size_t size = ghc_be(bytes + GHC_EVENT_HEAD, 2);
    return variable_head +
           (id == 169 ? info_table_size(bytes + variable_head, size, available - variable_head) : size);
}

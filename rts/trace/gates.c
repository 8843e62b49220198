#include "gates.h"

#include "schema.h"

_Static_assert(offsetof(union gate, part.layout) * 8 == EVT_GATE_LAYOUT_SHIFT,
               "the inline path expects it there");

/* The kernel finds a probe's semaphore by its place in the file, which this section has. */
__attribute__((section(".probes"))) union gate gates[EVT_KIND_LIMIT];
const uint64_t *const evt_gates = &gates[0].whole;

/* Names each gate's semaphore as sys/sdt.h expects. The application's probe has the gate that no kind does.
 */
_Static_assert(offsetof(union gate, part.semaphore) == 0 && sizeof(union gate) == 8, "ALIAS() expects it");
#define ALIAS(symbol, id) __asm__(".globl " symbol "\n.hidden " symbol "\n.set " symbol ", gates + 8 * " #id);
#define EVENT(id, name, class, sentence, fields) ALIAS("evtrace_" #name "_semaphore", id)
ALIAS("evtrace_application_semaphore", 0)
#include "events.def"
#undef EVENT

void gates_record(uint32_t classes, uint32_t generation)
{
    /* The layout byte is never set while the generation is 0, since that is the key of an unused capability.
     */
    for (int kind = 0; kind < EVT_KIND_LIMIT; kind++) {
        if (schema_builtin[kind].class_bit & classes) {
            __atomic_store_n(&gates[kind].part.generation, generation, __ATOMIC_RELEASE);
            __atomic_store_n(&gates[kind].part.layout, EVT_LAYOUT, __ATOMIC_RELEASE);
        } else {
            __atomic_store_n(&gates[kind].part.layout, 0, __ATOMIC_RELEASE);
            __atomic_store_n(&gates[kind].part.generation, 0, __ATOMIC_RELEASE);
        }
    }
}

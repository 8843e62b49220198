/* Symbols for methods, classes and positions, cached by the Ruby objects that identify them.
 *
 * Those objects are pinned, since compaction would move them and a freed one's address is reused. The cache
 * is emptied when it is full, so a program that makes classes without end still has them collected.
 */
#include "adapter.h"

enum {
    FIRST_SLOTS = 1 << 10,
    MAX_SLOTS = 1 << 17,
    NAME_SIZE = 512
};

#define ROLE_POSITION RUBY_EVENT_LINE
#define ROLE_TYPE RUBY_INTERNAL_EVENT_NEWOBJ

/* `role` is an event's flag, and never 0. A key has either a method or a path. */
struct entry {
    VALUE klass;
    VALUE method_or_path;
    uint32_t line;
    uint32_t role;
    evt_symbol symbol;
    bool waits;
};

static struct entry first_entries[FIRST_SLOTS];
static struct entry *entries = first_entries;
static size_t mask = FIRST_SLOTS - 1;
static size_t count;
static ID attached_id;

/* The parts come one by one, since a struct would go through memory on the hottest path. */
static inline struct entry *find(VALUE klass, VALUE method_or_path, uint32_t line, uint32_t role)
{
    uint64_t mixed = klass * 31 + method_or_path + role + ((uint64_t)line << 20);
    for (size_t at = mixed * UINT64_C(0x9E3779B97F4A7C15) >> 40;; at++) {
        struct entry *entry = &entries[at & mask];
        uint64_t differs = (entry->klass ^ klass) | (entry->method_or_path ^ method_or_path) |
                           (entry->line ^ line) | (entry->role ^ role);
        if (__builtin_expect(!differs, 1) || !entry->role)
            return entry;
    }
}

static struct entry *slot_for(struct entry key)
{
    return find(key.klass, key.method_or_path, key.line, key.role);
}

void names_forget(void)
{
    memset(entries, 0, (mask + 1) * sizeof *entries);
    count = 0;
}

static void make_room(void)
{
    struct entry *old = entries;
    size_t slots = mask + 1;
    struct entry *larger = slots < MAX_SLOTS ? calloc(2 * slots, sizeof *larger) : NULL;
    if (!larger) {
        names_forget();
        return;
    }
    entries = larger;
    mask = 2 * slots - 1;
    for (size_t i = 0; i < slots; i++)
        if (old[i].role)
            *slot_for(old[i]) = old[i];
    if (old != first_entries)
        free(old);
}

static evt_symbol remember(struct entry key, evt_symbol symbol)
{
    if (count > mask / 2)
        make_room();
    key.symbol = symbol;
    *slot_for(key) = key;
    count++;
    return symbol;
}

void names_mark(void)
{
    for (size_t i = 0; count > 0 && i <= mask; i++) {
        rb_gc_mark(entries[i].klass);
        rb_gc_mark(entries[i].method_or_path);
    }
}

static void append(char text[NAME_SIZE], const char *more, size_t size)
{
    size_t used = strlen(text);
    snprintf(text + used, NAME_SIZE - used, "%.*s", (int)size, more);
}

static void append_literal(char text[NAME_SIZE], const char *more)
{
    append(text, more, strlen(more));
}

static void append_string(char text[NAME_SIZE], VALUE string)
{
    if (RB_TYPE_P(string, T_STRING))
        append(text, RSTRING_PTR(string), (size_t)RSTRING_LEN(string));
}

static bool is_module(VALUE object)
{
    return RB_TYPE_P(object, T_CLASS) || RB_TYPE_P(object, T_MODULE);
}

static bool is_singleton(VALUE klass)
{
    return RB_TYPE_P(klass, T_CLASS) && RB_FL_TEST_RAW(klass, RUBY_FL_SINGLETON);
}

static VALUE attached_to(VALUE singleton)
{
#if RUBY_AT_LEAST(3, 2)
    return rb_class_attached_object(singleton);
#else
    return rb_attr_get(singleton, attached_id);
#endif
}

/* Never with an address, which would make the names of two runs differ, and those of one run endless. */
static void append_module(char text[NAME_SIZE], VALUE module)
{
    VALUE object = is_singleton(module) ? attached_to(module) : Qnil;
    if (is_singleton(module) && is_module(object) && !is_singleton(object))
        module = object;
    bool is_instance = is_singleton(module);
    VALUE name = rb_class_path_cached(is_instance ? rb_class_real(module) : module);
    append_literal(text, is_instance ? "#<" : "");
    if (RB_TYPE_P(name, T_STRING) && RSTRING_LEN(name) > 0 && RSTRING_PTR(name)[0] != '#')
        append_string(text, name);
    else
        append_literal(text, "(anonymous)");
    append_literal(text, is_instance ? ">" : "");
}

static void append_method(char text[NAME_SIZE], VALUE klass, VALUE method)
{
    if (is_module(klass))
        append_module(text, klass);
    append_literal(text, is_singleton(klass) ? "." : "#");
    append_string(text, rb_sym2str(method));
}

evt_symbol names_of_class_once(VALUE klass)
{
    char name[NAME_SIZE] = "";
    append_module(name, klass);
    return evt_name(name);
}

evt_symbol names_of_class(VALUE klass)
{
    struct entry key = { rb_class_real(klass), Qfalse, 0, ROLE_TYPE };
    const struct entry *entry = slot_for(key);
    return entry->role ? entry->symbol : remember(key, key.klass ? names_of_class_once(key.klass) : 0);
}

static uint32_t line_of(rb_trace_arg_t *event)
{
    return (uint32_t)FIX2LONG(rb_tracearg_lineno(event));
}

/* "Set#add" or "File.open". Code outside any method goes by its place. */
static evt_symbol intern(rb_trace_arg_t *event, rb_event_flag_t role)
{
    VALUE klass = role == RUBY_EVENT_CLASS ? rb_tracearg_self(event) : rb_tracearg_defined_class(event);
    VALUE method = role == RUBY_EVENT_CLASS ? Qnil : rb_tracearg_method_id(event);
    char owner[NAME_SIZE] = "";
    char name[NAME_SIZE] = "";
    char file[NAME_SIZE * 8] = "";
    VALUE path = role == RUBY_EVENT_C_CALL ? Qnil : rb_tracearg_path(event);
    if (RB_TYPE_P(path, T_STRING))
        snprintf(file, sizeof file, "%.*s", (int)RSTRING_LEN(path), RSTRING_PTR(path));
    uint32_t line = *file ? line_of(event) : 0;
    if (is_module(klass))
        append_module(owner, klass);
    if (role == RUBY_EVENT_CLASS)
        return evt_intern(owner, NULL, file, line);
    if (RB_SYMBOL_P(method)) {
        append_method(name, klass, method);
    } else {
        snprintf(name, sizeof name, "%.400s:%u", strrchr(file, '/') ? strrchr(file, '/') + 1 : file, line);
    }
    return evt_intern(name, RB_SYMBOL_P(method) ? owner : NULL, file, line);
}

/* ConditionVariable#wait goes through Mutex#sleep. */
static bool is_wait(VALUE klass, VALUE method)
{
    static const char waits[] =
        " Kernel#sleep Kernel.sleep Kernel#select Kernel.select Kernel#system Kernel.system Kernel#` Kernel.`"
        " Thread#join Thread#value Thread.stop Thread::Mutex#sleep Thread::Queue#pop Thread::SizedQueue#pop"
        " IO.select IO#wait IO#wait_readable IO#wait_writable IO#readpartial TCPServer#accept "
        "UNIXServer#accept"
        " Process.wait Process.wait2 Process.waitpid Process.waitpid2 Process.waitall ";
    if (!is_module(klass) || !RB_SYMBOL_P(method))
        return false;
    char name[NAME_SIZE] = " ";
    append_method(name, klass, method);
    append_literal(name, " ");
    return strstr(waits, name) != NULL;
}

static __attribute__((noinline)) struct callee name_call_slowly(rb_trace_arg_t *event, rb_event_flag_t kind)
{
    if (kind == RUBY_EVENT_CLASS)
        return (struct callee){ intern(event, kind), false };
    struct entry key = { rb_tracearg_defined_class(event), rb_tracearg_method_id(event), 0, kind };
    if (NIL_P(key.method_or_path))
        key = (struct entry){ Qnil, rb_tracearg_path(event), line_of(event), kind };
    const struct entry *entry = slot_for(key);
    if (entry->role)
        return (struct callee){ entry->symbol, entry->waits };
    key.waits = !HAS_GVL_HOOKS && kind == RUBY_EVENT_C_CALL && is_wait(key.klass, key.method_or_path);
    return (struct callee){ remember(key, adapter_owns(key.klass) ? 0 : intern(event, kind)), key.waits };
}

struct callee names_of_call(rb_trace_arg_t *event, rb_event_flag_t kind)
{
    VALUE klass = rb_tracearg_defined_class(event);
    const struct entry *entry = find(klass, rb_tracearg_method_id(event), 0, kind);
    return entry->role ? (struct callee){ entry->symbol, entry->waits } : name_call_slowly(event, kind);
}

evt_symbol names_of_position_once(rb_trace_arg_t *event)
{
    return NIL_P(rb_tracearg_path(event)) ? 0 : intern(event, ROLE_POSITION);
}

evt_symbol names_of_position(rb_trace_arg_t *event)
{
    struct entry key = { Qnil, rb_tracearg_path(event), line_of(event), ROLE_POSITION };
    const struct entry *entry = slot_for(key);
    return entry->role ? entry->symbol : remember(key, names_of_position_once(event));
}

void names_init(void)
{
    attached_id = rb_intern("__attached__");
}

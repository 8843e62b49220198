/* The module Evtrace, and the life of a recording. */
#include "adapter.h"

#include <ruby/ractor.h>

enum state {
    STOPPED,
    TRACING,
    PAUSED
};

uint32_t adapter_epoch;
bool adapter_has_ractors;

static enum state state;
static uint32_t classes;
static rb_ractor_local_key_t home_key;
static VALUE evtrace_module;
static VALUE thread_wrapper;
static VALUE ractor_wrapper;

/* Before Ruby 4.0, collecting a finished Ractor silences every hook, so they are kept. */
static struct kept {
    VALUE ractor;
    struct kept *next;
} * kept_ractors;

bool adapter_is_home_ractor(void)
{
    return ruby_native_thread_p() && rb_ractor_local_storage_ptr(home_key) != NULL;
}

bool adapter_owns(VALUE module)
{
    return module == rb_class_of(evtrace_module) || module == thread_wrapper || module == ractor_wrapper;
}

void adapter_set_hook(raw_hook *hook, rb_event_flag_t events)
{
    rb_event_hook_func_t function = (rb_event_hook_func_t)(void (*)(void))hook;
    rb_remove_event_hook(function);
    if (events)
        rb_add_event_hook2(function, events, Qnil, RUBY_EVENT_HOOK_FLAG_SAFE | RUBY_EVENT_HOOK_FLAG_RAW_ARG);
}

static void mark(void *unused)
{
    (void)unused;
    threads_mark();
    names_mark();
    for (const struct kept *kept = kept_ractors; kept; kept = kept->next)
        rb_gc_mark(kept->ractor);
}

/* Ruby has no event for this. */
static VALUE set_thread_name(VALUE thread, VALUE name)
{
    VALUE result = rb_call_super(1, &name);
    threads_label(thread, rb_check_string_type(name));
    return result;
}

static void note_ractors(void)
{
    adapter_has_ractors = true;
    if (RUBY_AT_LEAST(3, 3) || !(classes & EVT_CLASS_ALLOC))
        return;
    fputs("evtrace: allocations are no longer recorded, since that would crash a Ractor before Ruby 3.3\n",
          stderr);
    classes &= ~(uint32_t)EVT_CLASS_ALLOC;
    if (state == TRACING) {
        calls_listen(classes);
        evt_set_classes(classes);
    }
}

static VALUE new_ractor(int count, VALUE *arguments, VALUE klass)
{
    (void)klass;
    note_ractors();
    VALUE ractor = rb_call_super_kw(count, arguments, RB_PASS_CALLED_KEYWORDS);
    struct kept *kept = RUBY_AT_LEAST(4, 0) || state == STOPPED ? NULL : malloc(sizeof *kept);
    if (kept) {
        pthread_mutex_lock(&threads_lock);
        *kept = (struct kept){ ractor, kept_ractors };
        kept_ractors = kept;
        pthread_mutex_unlock(&threads_lock);
    }
    return ractor;
}

static void check_home(void)
{
    if (!adapter_is_home_ractor())
        rb_raise(rb_eRuntimeError, "only the Ractor that loaded evtrace can control it");
}

static VALUE attach(bool since_boot)
{
    classes = evt_classes();
    if (!classes)
        return Qfalse;
    /* Without these, the log could not tell one thread's or fiber's calls from another's. */
    if (classes & (EVT_CLASS_CALL | EVT_CLASS_LINE | EVT_CLASS_ALLOC))
        evt_set_classes(classes |= EVT_CLASS_SCHED | EVT_CLASS_THREAD);
    rb_prepend_module(rb_cThread, thread_wrapper);
    rb_prepend_module(rb_singleton_class(rb_cRactor), ractor_wrapper);
    if (NUM2LONG(rb_funcall(rb_cRactor, rb_intern("count"), 0)) > 1)
        note_ractors();
    state = TRACING;
    adapter_epoch++;
    threads_attach();
    gc_attach(since_boot);
    calls_listen(classes);
    return Qtrue;
}

static VALUE evtrace_start(int count, VALUE *flags, VALUE self)
{
    (void)self;
    check_home();
    if (state != STOPPED)
        return Qfalse;
    VALUE words = rb_str_new_cstr(count ? "" : "+trace");
    for (int i = 0; i < count; i++) {
        for (const char *at = StringValueCStr(flags[i]); *at; at++) {
            rb_str_cat_cstr(words, strchr(" \t\r\n\\", *at) ? "\\" : "");
            rb_str_cat(words, at, 1);
        }
        rb_str_cat_cstr(words, " ");
    }
    if (evt_start_with(StringValueCStr(words)) != 0)
        rb_raise(rb_eArgError, "bad tracing flag in: %" PRIsVALUE, words);
    RB_GC_GUARD(words);
    return attach(false);
}

static VALUE evtrace_log_path(VALUE self)
{
    (void)self;
    const char *path = evt_log_path();
    return path ? rb_filesystem_str_new_cstr(path) : Qnil;
}

static VALUE evtrace_stop(VALUE self)
{
    check_home();
    if (state == STOPPED)
        return Qnil;
    state = STOPPED;
    calls_listen(0);
    struct thread *thread = threads_self();
    if (thread)
        calls_close(thread->cap, thread->stack);
    VALUE path = evtrace_log_path(self);
    gc_detach();
    threads_detach();
    names_forget();
    evt_stop();
    return path;
}

static VALUE evtrace_pause(VALUE self)
{
    (void)self;
    check_home();
    if (state != TRACING)
        return Qfalse;
    state = PAUSED;
    /* Fibers are still followed, so that each stack stays with its own. */
    calls_listen(classes & EVT_CLASS_THREAD);
    gc_detach();
    evt_set_classes(0);
    return Qtrue;
}

static VALUE evtrace_resume(VALUE self)
{
    (void)self;
    check_home();
    if (state != PAUSED)
        return Qfalse;
    pthread_mutex_lock(&threads_lock);
    state = TRACING;
    evt_set_classes(classes);
    pthread_mutex_unlock(&threads_lock);
    threads_announce();
    gc_attach(false);
    calls_listen(classes);
    return Qtrue;
}

static VALUE evtrace_is_tracing(VALUE self)
{
    (void)self;
    return state == TRACING ? Qtrue : Qfalse;
}

static VALUE text_of(VALUE name)
{
    return RB_SYMBOL_P(name) ? rb_sym2str(name) : rb_str_to_str(name);
}

static VALUE evtrace_mark(VALUE self, VALUE name)
{
    (void)self;
    VALUE text = text_of(name);
    EVT(threads_cap(), user_marker, .text = evt_bytes(RSTRING_PTR(text), (size_t)RSTRING_LEN(text)));
    RB_GC_GUARD(text);
    return Qnil;
}

struct open_span {
    evt_span span;
    uint32_t epoch;
};

static VALUE yield_nothing(VALUE unused)
{
    (void)unused;
    return rb_yield_values(0);
}

/* The log saw the span begin, so it gets the end too. False when another Ractor has just resumed. */
static bool end_in_pause(const struct thread *thread, evt_symbol name)
{
    pthread_mutex_lock(&threads_lock);
    bool is_paused = state == PAUSED;
    if (is_paused) {
        evt_set_classes(EVT_CLASS_USER);
        /* In a pause the log does not know which thread runs. */
        EVT(thread ? thread->cap : evt_cap_global(), span_end, .name = name,
            .thread = thread && classes & EVT_CLASS_SCHED ? thread->id : 0);
        evt_set_classes(0);
    }
    pthread_mutex_unlock(&threads_lock);
    return is_paused;
}

static VALUE end_span(VALUE data)
{
    const struct open_span *open = (const struct open_span *)data;
    const evt_span *span = &open->span;
    if (open->epoch != adapter_epoch)
        return Qnil;
    struct thread *thread = threads_self();
    if (thread && thread->span_count > 0 && --thread->span_count < RESTATED_SPANS) {
        /* The spans of one thread's fibers may end in any order. */
        uint32_t at = thread->span_count;
        while (at > 0 && thread->spans[at] != span->name)
            at--;
        memmove(&thread->spans[at], &thread->spans[at + 1], (thread->span_count - at) * sizeof span->name);
    }
    if (state != PAUSED || !end_in_pause(thread, span->name))
        evt_span_end(threads_cap(), *span);
    return Qnil;
}

static VALUE evtrace_span(VALUE self, VALUE name)
{
    (void)self;
    rb_need_block();
    VALUE text = text_of(name);
    const char *string = StringValueCStr(text);
    if (state != TRACING || !EVT_ENABLED(span_begin))
        return rb_yield_values(0);
    evt_symbol symbol = evt_name(string);
    RB_GC_GUARD(text);
    struct thread *thread = threads_self();
    if (thread && thread->span_count++ < RESTATED_SPANS)
        thread->spans[thread->span_count - 1] = symbol;
    struct open_span span = { evt_span_begin(threads_cap(), symbol), adapter_epoch };
    return rb_ensure(yield_nothing, Qnil, end_span, (VALUE)&span);
}

static void stop_at_exit(VALUE self)
{
    if (adapter_is_home_ractor())
        evtrace_stop(self);
}

static VALUE exec_now(VALUE arguments)
{
    return rb_f_exec(RARRAY_LENINT(arguments), RARRAY_CONST_PTR(arguments));
}

static VALUE start_again(VALUE unused)
{
    (void)unused;
    return evt_start(NULL, NULL) == 0 ? attach(false) : Qfalse;
}

/* So that `bundle exec` leaves a finished log. A fork that has recorded nothing has none to finish. */
static VALUE finish_and_exec(int count, VALUE *arguments, VALUE self)
{
    if (state != TRACING || !adapter_is_home_ractor() || !threads_are_known())
        return rb_f_exec(count, arguments);
    evtrace_stop(self);
    VALUE list = rb_ary_new_from_values(count, arguments);
    VALUE result = rb_ensure(exec_now, list, start_again, Qnil);
    RB_GC_GUARD(list);
    return result;
}

/* Only under `record`: it loads us before anything else can have wrapped these, and gives the log that
 * follows a failed exec a name of its own. */
static void replace_exec(void)
{
    rb_remove_method(rb_mKernel, "exec");
    rb_remove_method(rb_singleton_class(rb_mKernel), "exec");
    rb_remove_method(rb_singleton_class(rb_mProcess), "exec");
    rb_define_global_function("exec", finish_and_exec, -1);
    rb_define_singleton_method(rb_mProcess, "exec", finish_and_exec, -1);
}

static VALUE define_wrapper(const char *name)
{
    VALUE wrapper = rb_define_module_under(evtrace_module, name);
    rb_funcall(evtrace_module, rb_intern("private_constant"), 1, ID2SYM(rb_intern(name)));
    rb_gc_register_mark_object(wrapper);
    return wrapper;
}

EVT_PUBLIC void Init_evtrace_ext(void);

void Init_evtrace_ext(void)
{
    static const rb_data_type_t roots = { .wrap_struct_name = "evtrace", .function.dmark = mark };
    static const struct rb_ractor_local_storage_type unowned = { 0 };
    rb_ext_ractor_safe(true);
    home_key = rb_ractor_local_storage_ptr_newkey(&unowned);
    rb_ractor_local_storage_ptr_set(home_key, &state);
    rb_gc_register_mark_object(rb_data_typed_object_wrap(0, &state, &roots));
    threads_init();
    calls_init();
    names_init();
    gc_init();

    evtrace_module = rb_define_module("Evtrace");
    rb_gc_register_mark_object(evtrace_module);
    rb_define_singleton_method(evtrace_module, "start", evtrace_start, -1);
    rb_define_singleton_method(evtrace_module, "stop", evtrace_stop, 0);
    rb_define_singleton_method(evtrace_module, "pause", evtrace_pause, 0);
    rb_define_singleton_method(evtrace_module, "resume", evtrace_resume, 0);
    rb_define_singleton_method(evtrace_module, "tracing?", evtrace_is_tracing, 0);
    rb_define_singleton_method(evtrace_module, "log_path", evtrace_log_path, 0);
    rb_define_singleton_method(evtrace_module, "span", evtrace_span, 1);
    rb_define_singleton_method(evtrace_module, "mark", evtrace_mark, 1);
    thread_wrapper = define_wrapper("ThreadNames");
    rb_define_method(thread_wrapper, "name=", set_thread_name, 1);
    ractor_wrapper = define_wrapper("Ractors");
    rb_define_method(ractor_wrapper, "new", new_ractor, -1);

    /* Exit handlers run last first, so those that the program adds later are traced. */
    rb_set_end_proc(stop_at_exit, evtrace_module);
    if (getenv(EVT_RECORD_VARIABLE))
        replace_exec();
    if (evt_start(NULL, NULL) == 0)
        attach(true);
}

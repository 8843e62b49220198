#include "flags.h"

#include "debug.h"
#include "format.h"
#include "words.h"

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define MIN_SIZE UINT64_C(16384)
#define MAX_AMOUNT (UINT64_C(1) << 56)

struct flag {
    const char *name;
    const char *value; /* as help shows it; in brackets when optional, and empty for none */
    bool (*apply)(struct options *options, const char *value);
    size_t switch_offset; /* of the bool that it sets, when it has no `apply` */
    const char *help;
};

__attribute__((format(printf, 2, 3))) static bool complain(struct options *options, const char *format, ...)
{
    size_t used = strlen(options->error);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(options->error + used, sizeof options->error - used, format, arguments);
    va_end(arguments);
    return false;
}

static bool apply_classes(struct options *options, const char *list)
{
    list = list ? list : "default";
    if (*list == '-' && !options->classes_given)
        options->classes |= EVT_CLASS_DEFAULT;
    options->classes_given = true;
    for (struct words_item item = words_first_item(list, strlen(list)); item.word;
         item = words_next_item(item)) {
        bool removes = *item.word == '-';
        size_t size = item.size - removes;
        uint32_t classes = words_find_class(item.word + removes, size) & EVT_CLASS_ALL;
        char valid[WORDS_CLASSES_SIZE];
        if (!classes)
            return complain(options, "unknown class '%.*s'; the classes are %s, default and all",
                            (int)MIN_OF(size, 64), item.word + removes,
                            words_list_classes(EVT_CLASS_ALL, valid));
        options->classes = removes ? options->classes & ~classes : options->classes | classes;
    }
    return true;
}

static bool apply_topics(struct options *options, const char *list)
{
    for (struct words_item item = words_first_item(list, strlen(list)); item.word;
         item = words_next_item(item)) {
        uint64_t topics = debug_find_topics(item.word, item.size);
        if (!topics) {
            complain(options, "unknown debug class '%.*s'; the debug classes are ",
                     (int)MIN_OF(item.size, 64), item.word);
            for (const evt_topic *topic = debug_next_topic(NULL); topic; topic = debug_next_topic(topic))
                complain(options, "%s, ", topic->name);
            return complain(options, "and all");
        }
        options->topics |= topics;
    }
    return true;
}

static bool apply_out(struct options *options, const char *path)
{
    /* Leaves room for a pid, a number and ".buf". */
    if (strlen(path) >= sizeof options->out - 64)
        return complain(options, "the path is too long");
    memcpy(options->out, path, strlen(path) + 1);
    return true;
}

static bool parse_size(struct options *options, const char *text, size_t size, uint64_t *bytes)
{
    char word[64];
    snprintf(word, sizeof word, "%.*s", (int)size, text);
    return (size < sizeof word && words_parse_size(word, bytes) && *bytes >= MIN_SIZE &&
            *bytes <= MAX_AMOUNT) ||
           complain(options, "a size is a number of bytes, K, M or G, and at least 16K");
}

static bool apply_ring(struct options *options, const char *size)
{
    return parse_size(options, size, strlen(size), &options->ring_size);
}

static bool apply_rotate(struct options *options, const char *value)
{
    const char *keep = strchr(value, ',');
    options->rotate_keep = keep && !keep[1 + strspn(keep + 1, DIGITS)] ? strtoull(keep + 1, NULL, 10) : 0;
    if (keep && options->rotate_keep == 0)
        return complain(options, "the number of files to keep is a whole number from 1");
    return parse_size(options, value, strcspn(value, ","), &options->rotate_size);
}

/* A bare number would be nanoseconds, which nobody means here. */
static bool apply_dump_span(struct options *options, const char *time)
{
    uint64_t *ns = &options->dump_span_ns;
    return (time[strspn(time, DIGITS "." SPACES)] && words_parse_duration(time, ns) && *ns > 0 &&
            *ns <= MAX_AMOUNT) ||
           complain(options, "a time is a number above 0 of ns, us, ms or s");
}

static bool apply_dump_signal(struct options *options, const char *name)
{
    static const struct named_signal {
        const char *name;
        int number;
    } signals[] = { { "USR1", SIGUSR1 }, { "USR2", SIGUSR2 }, { "HUP", SIGHUP }, { "QUIT", SIGQUIT } };
    name = !name ? "USR2" : strncasecmp(name, "SIG", 3) == 0 ? name + 3 : name;
    for (const struct named_signal *known = signals; known < signals + COUNT_OF(signals); known++) {
        if (strcasecmp(name, known->name) == 0) {
            options->dump_signal = known->number;
            return true;
        }
    }
    return complain(options, "the signals are USR1, USR2, HUP and QUIT");
}

static bool apply_clock(struct options *options, const char *name)
{
    options->monotonic = strcasecmp(name, "monotonic") == 0;
    return options->monotonic || strcasecmp(name, "auto") == 0 ||
           complain(options, "the clocks are auto and monotonic");
}

#define SWITCH(member) NULL, offsetof(struct options, member)

static const struct flag flags[] = {
    { "+trace", "[=CLASSES]", apply_classes, 0,
      "record the default classes, or choose: +trace=sched,gc,-user" },
    { "+trace-out", "=FILE", apply_out, 0, "where to write; %p is the pid (default PROG.PID.evlog)" },
    { "+trace-stderr", "", SWITCH(to_stderr), "print events on stderr instead of writing a log" },
    { "+trace-time", "", SWITCH(with_time), "put timestamps on those lines" },
    { "+trace-debug", "=CLASSES", apply_topics, 0,
      "also emit the runtime's debug messages of these classes" },
    { "+trace-ring", "=SIZE", apply_ring, 0,
      "keep only the latest events, in about SIZE (such as 16M) of disk" },
    { "+trace-dump-signal", "[=NAME]", apply_dump_signal, 0, "dump the ring on this signal (default USR2)" },
    { "+trace-dump-span", "=TIME", apply_dump_span, 0,
      "dump the ring when a span takes longer, such as 50ms" },
    { "+trace-rotate", "=SIZE[,KEEP]", apply_rotate, 0,
      "start a new file at about SIZE; keep only the latest KEEP" },
    { "+trace-clock", "=monotonic", apply_clock, 0, "use the monotonic clock rather than the cycle counter" },
    { "+trace-drop", "", SWITCH(drop), "when the log falls behind, drop and count events rather than wait" },
    { "+trace-help", "", SWITCH(help), "print this and exit" },
};

bool flags_is_ours(const char *word)
{
    return strncmp(word, "+trace", 6) == 0 && (word[6] == '\0' || word[6] == '=' || word[6] == '-');
}

static bool apply(struct options *options, const struct flag *flag, const char *value)
{
    if (value && !*flag->value)
        return complain(options, "it takes no value");
    if (value ? !*value : *flag->value == '=')
        return complain(options, "it needs a value: %s%s", flag->name, flag->value);
    if (flag->apply)
        return flag->apply(options, value);
    *((bool *)options + flag->switch_offset) = true;
    return true;
}

bool flags_parse(struct options *options, const char *word)
{
    options->on = true;
    options->error[0] = '\0';
    complain(options, "bad flag '%.200s': ", word);
    size_t size = strcspn(word, "=");
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (strlen(flag->name) == size && strncmp(flag->name, word, size) == 0)
            return apply(options, flag, word[size] ? word + size + 1 : NULL);
    complain(options, "the flags are");
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        complain(options, " %s%s", flag->name, flag->value);
    return false;
}

bool flags_parse_words(struct options *options, const char *words)
{
    while (*(words += strspn(words, SPACES))) {
        char word[PATH_MAX + 64];
        size_t size = 0;
        for (; *words && !strchr(SPACES, *words) && size < sizeof word - 1; words++) {
            words += words[0] == '\\' && words[1];
            word[size++] = *words;
        }
        word[size] = '\0';
        if (!flags_parse(options, word))
            return false;
    }
    return true;
}

bool flags_check(struct options *options)
{
    options->error[0] = '\0';
    if (options->help)
        return true;
    if ((options->ring_size > 0) + (options->rotate_size > 0) + options->to_stderr > 1)
        return complain(options, "give only one of +trace-ring, +trace-rotate and +trace-stderr");
    if ((options->dump_signal || options->dump_span_ns) && !options->ring_size)
        return complain(options, "+trace-dump-%s needs +trace-ring=SIZE",
                        options->dump_signal ? "signal" : "span");
    if (options->dump_span_ns && !(flags_classes(options) & EVT_CLASS_USER))
        return complain(options, "+trace-dump-span needs the class user, which spans belong to");
    return true;
}

uint32_t flags_classes(const struct options *options)
{
    uint32_t classes = options->classes_given || options->topics ? options->classes : EVT_CLASS_DEFAULT;
    if (options->topics & DEBUG_TOPIC_SCHED)
        classes |= EVT_CLASS_SCHED | EVT_CLASS_THREAD;
    return options->topics ? classes | EVT_CLASS_DEBUG : classes;
}

void flags_print_help(FILE *out)
{
    fputs("Tracing flags, on the command line (before any --) or in $EVTRACE:\n", out);
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        fprintf(out, "  %s%-*s%s\n", flag->name, 28 - (int)strlen(flag->name), flag->value, flag->help);
    fputs("\nClasses; 'default' is those not marked costly, and 'all' is all:\n", out);
#define PRINT_CLASS(NAME, word, bit, description) \
    if (EVT_CLASS_##NAME & EVT_CLASS_ALL) \
        fprintf(out, "  %-28s%s\n", #word, description);
    EVT_CLASSES(PRINT_CLASS)
    fputs("\nDebug classes:\n", out);
    for (const evt_topic *topic = debug_next_topic(NULL); topic; topic = debug_next_topic(topic))
        fprintf(out, "  %-28s%s\n", topic->name, topic->description);
}

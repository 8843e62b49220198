#include "flags.h"

#include "debug.h"
#include "format.h"
#include "words.h"

#include <stdarg.h>
#include <string.h>

#define SPACES " \t\r\n"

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
    if (!list || (*list == '-' && !options->classes_given))
        options->classes |= EVT_CLASS_DEFAULT;
    options->classes_given = true;
    for (; list; list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL) {
        bool removes = *list == '-';
        size_t size = strcspn(list + removes, ",");
        uint32_t classes = words_find_class(list + removes, size) & EVT_CLASS_ALL;
        char valid[WORDS_CLASSES_SIZE];
        if (!classes)
            return complain(options, "unknown class '%.*s'; the classes are %s, default and all",
                            (int)MIN_OF(size, 64), list + removes, words_list_classes(EVT_CLASS_ALL, valid));
        options->classes = removes ? options->classes & ~classes : options->classes | classes;
    }
    return true;
}

static bool apply_topics(struct options *options, const char *list)
{
    for (; list; list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL) {
        size_t size = strcspn(list, ",");
        uint64_t topics = debug_find_topics(list, size);
        if (!topics) {
            complain(options, "unknown debug class '%.*s'; the debug classes are ", (int)MIN_OF(size, 64),
                     list);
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

#define SWITCH(member) NULL, offsetof(struct options, member)

static const struct flag flags[] = {
    { "+trace", "[=CLASSES]", apply_classes, 0,
      "record the default classes, or choose: +trace=sched,gc,-user" },
    { "+trace-out", "=FILE", apply_out, 0, "where to write; %p is the pid (default PROG.PID.evlog)" },
    { "+trace-stderr", "", SWITCH(to_stderr), "print events on stderr instead of writing a log" },
    { "+trace-time", "", SWITCH(with_time), "put timestamps on those lines" },
    { "+trace-debug", "=CLASSES", apply_topics, 0,
      "also emit the runtime's debug messages of these classes" },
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
        fprintf(out, "  %s%-*s%s\n", flag->name, 26 - (int)strlen(flag->name), flag->value, flag->help);
    fputs("\nClasses; 'default' is those not marked costly, and 'all' is all:\n", out);
#define PRINT_CLASS(NAME, word, bit, description) \
    if (EVT_CLASS_##NAME & EVT_CLASS_ALL) \
        fprintf(out, "  %-26s%s\n", #word, description);
    EVT_CLASSES(PRINT_CLASS)
    fputs("\nDebug classes:\n", out);
    for (const evt_topic *topic = debug_next_topic(NULL); topic; topic = debug_next_topic(topic))
        fprintf(out, "  %-26s%s\n", topic->name, topic->description);
}

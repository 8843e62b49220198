/* The command line: the runtime's options, the program's own, and then the tracer's. */
#include "heap.h"

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_OPTIONS = 32,
    /* getopt_long() gives these for what is not a number, and FIRST_NUMBER + i for the i-th that is. */
    WORD = 1,
    SEQUENTIAL_GC = 256,
    PRINT_COUNTERS,
    PLANT,
    HELP,
    FIRST_NUMBER
};

/* The runtime's own numbers come first, in this order. */
enum {
    CAPS,
    NURSERY,
    SLICE,
    SPARK_POOL,
    SEED,
    OWN_NUMBERS
};

static const char *const plants[] = { "none", "no-steal", "unfair", "lost-wakeup", NULL };

static void print_words(FILE *out, const char *const *words)
{
    for (; *words; words++)
        fprintf(out, "%s%s", *words, words[1] ? ", " : "\n");
}

static void print_numbers(const struct rt_parameter *numbers, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++) {
        printf("  --%s N%*s%s", numbers[i].name, 14 - (int)strlen(numbers[i].name), "", numbers[i].help);
        if (*numbers[i].value)
            printf(" (default %" PRIu64 ")", *numbers[i].value);
        putchar('\n');
    }
}

static _Noreturn void help(const struct rt_usage *usage, const struct rt_parameter *numbers, size_t count)
{
    printf("Usage: %s %s[OPTIONS] [+trace flags]\n%s\n\n", program_invocation_short_name,
           usage->modes ? "MODE " : "", usage->summary);
    if (usage->modes) {
        printf("Modes: ");
        print_words(stdout, usage->modes);
    }
    print_numbers(numbers, OWN_NUMBERS, count);
    printf("\nThe runtime's options (numbers may end in k, m or g; +trace-help lists the tracer's):\n");
    print_numbers(numbers, 0, OWN_NUMBERS);
    printf("  --sequential-gc   collect on one capability\n"
           "  --counters        print the runtime's own counters at the end\n"
           "  --plant FAULT     break the scheduler: ");
    print_words(stdout, plants + 1);
    exit(0);
}

static void read_number(const struct rt_parameter *number, const char *text)
{
    static const char suffixes[] = "kKmMgG";
    char *end = NULL;
    uint64_t value = strtoull(text, &end, 10);
    const char *suffix = *end ? strchr(suffixes, *end) : NULL;
    int shift = suffix ? 10 * (1 + (int)(suffix - suffixes) / 2) : 0;
    if (*text < '0' || *text > '9' || end[suffix != NULL] || value > number->most >> shift ||
        value << shift < number->least)
        errx(RT_EXIT_USAGE, "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", number->name,
             number->least, number->most, text);
    *number->value = value << shift;
}

/* `text` is NULL when none was given. */
static size_t read_word(const char *what, const char *const *words, const char *text)
{
    for (size_t i = 0; text && words[i]; i++)
        if (strcmp(words[i], text) == 0)
            return i;
    if (text)
        warnx("unknown %s '%s'", what, text);
    fprintf(stderr, "%s: choose a %s: ", program_invocation_short_name, what);
    print_words(stderr, words);
    exit(RT_EXIT_USAGE);
}

static bool is_for_tracer(const char *word)
{
    return strcmp(word, "+trace") == 0 || strncmp(word, "+trace=", 7) == 0 ||
           strncmp(word, "+trace-", 7) == 0;
}

static void parse(struct rt_options *options, const struct rt_usage *usage, int argc, char **argv,
                  const struct rt_parameter *numbers, size_t count)
{
    struct option table[MAX_OPTIONS + 5] = { { "sequential-gc", no_argument, NULL, SEQUENTIAL_GC },
                                             { "counters", no_argument, NULL, PRINT_COUNTERS },
                                             { "plant", required_argument, NULL, PLANT },
                                             { "help", no_argument, NULL, HELP } };
    for (size_t i = 0; i < count; i++)
        table[4 + i] = (struct option){ numbers[i].name, required_argument, NULL, FIRST_NUMBER + (int)i };
    const char *mode = NULL;
    bool wants_trace_help = false;
    for (int code = 0; (code = getopt_long(argc, argv, "-N:A:h", table, NULL)) != -1;) {
        code = code == 'N' ? FIRST_NUMBER + CAPS : code == 'A' ? FIRST_NUMBER + NURSERY : code;
        options->is_seeded |= code == FIRST_NUMBER + SEED;
        if (code >= FIRST_NUMBER)
            read_number(&numbers[code - FIRST_NUMBER], optarg);
        else if (code == SEQUENTIAL_GC)
            options->sequential_gc = true;
        else if (code == PRINT_COUNTERS)
            options->print_counters = true;
        else if (code == PLANT)
            options->plant = (enum rt_plant)read_word("fault", plants, optarg);
        else if (code == HELP || code == 'h')
            help(usage, numbers, count);
        else if (code != WORD)
            errx(RT_EXIT_USAGE, "--help lists the options");
        else if (is_for_tracer(optarg))
            wants_trace_help |= strcmp(optarg, "+trace-help") == 0;
        else if (usage->modes && !mode)
            mode = optarg;
        else
            errx(RT_EXIT_USAGE, "unexpected argument '%s'; --help lists the options", optarg);
    }
    if (optind < argc)
        errx(RT_EXIT_USAGE, "unexpected argument '%s'; --help lists the options", argv[optind]);
    if (usage->modes && !wants_trace_help)
        options->mode = read_word("mode", usage->modes, mode);
}

void rt_configure(struct rt_options *options, const struct rt_usage *usage, int argc, char **argv)
{
    struct rt_parameter numbers[MAX_OPTIONS] = {
        [CAPS] = { "caps", &options->caps, 1, RT_MAX_CAPS, "capabilities; also -N" },
        [NURSERY] = { "nursery", &options->nursery_bytes, BLOCK_SIZE, UINT64_C(1) << 36,
                      "bytes that a capability allocates between collections; also -A" },
        [SLICE] = { "slice", &options->slice_us, 1, UINT64_C(1) << 40,
                    "a thread's time slice, in microseconds" },
        [SPARK_POOL] = { "spark-pool", &options->spark_pool, 1, 1 << 24,
                         "sparks that a capability can hold" },
        [SEED] = { "seed", &options->seed, 0, (UINT64_C(1) << 48) - 1,
                   "run on a virtual clock, with the same events for the same seed" },
    };
    size_t count = OWN_NUMBERS;
    for (const struct rt_parameter *own = usage->parameters; own && own->name && count < MAX_OPTIONS; own++)
        numbers[count++] = *own;
    parse(options, usage, argc, argv, numbers, count);

    /* The clock and the topics must be in place before tracing starts. */
    if (options->is_seeded)
        machine_make_virtual(options->seed);
    rt.sched_topic = evt_debug_topic("sched", "run queues and stealing, with the scheduler's events");
    rt.gc_topic = evt_debug_topic("gc", "a summary of each collection");
    rt.sanity_topic = evt_debug_topic("sanity", "check the whole heap after each collection");
    rt.sparks_topic = evt_debug_topic("sparks", "spark threads, and the pruning of pools");
    if (evt_start(&argc, argv) != 0)
        exit(RT_EXIT_USAGE);
}

#include "clock.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

enum {
    FIRST_BASELINE_NS = 100000,
    /* Beyond this, as after a suspend, the line jumps forward rather than bends. */
    JUMP_NS = 5000
};

static uint64_t (*_Atomic caller_now)(void *data);
static void *_Atomic caller_data;

void evt_set_clock(uint64_t (*now)(void *data), void *data)
{
    caller_data = data;
    caller_now = now;
}

/* On x86 the processor promises a constant rate, and the kernel stops offering the counter as a clock source
 * once it finds that the cores disagree. */
static bool cycles_are_invariant(void)
{
#if defined(__x86_64__)
    unsigned int unused = 0;
    unsigned int power = 0;
    char sources[256] = " ";
    bool offered = os_read_text("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                                sources + 1, sizeof sources - 1) == 0 ||
                   strstr(sources, " tsc ");
    return offered && __get_cpuid(0x80000007, &unused, &unused, &unused, &power) && (power >> 8 & 1);
#elif defined(__aarch64__)
    return true;
#else
    return false;
#endif
}

/* The tightest of a few tries, since any one may be interrupted. */
static struct clock_sample sample(const struct clock *clock)
{
    struct clock_sample best = { 0 };
    uint64_t best_width = UINT64_MAX;
    for (int try = 0; try < 8; try++) {
        uint64_t before = clock_tick(clock);
        uint64_t ns = os_clock_ns(CLOCK_MONOTONIC);
        uint64_t width = clock_tick(clock) - before;
        if (width <= best_width) {
            best_width = width;
            best = (struct clock_sample){ before + width / 2, ns };
        }
    }
    return best;
}

void clock_start(struct clock *clock, bool prefer_monotonic)
{
    *clock = (struct clock){ .caller_now = caller_now, .caller_data = caller_data };
    clock->kind = clock->caller_now                             ? CLOCK_KIND_CALLER
                  : !prefer_monotonic && cycles_are_invariant() ? CLOCK_KIND_CYCLES
                                                                : CLOCK_KIND_MONOTONIC;
    if (clock->kind != CLOCK_KIND_CALLER) {
        clock->latest = clock->start = sample(clock);
        clock->wall_ns = os_clock_ns(CLOCK_REALTIME) - (os_clock_ns(CLOCK_MONOTONIC) - clock->start.ns);
    }
    clock->calibration = (struct calibration){ clock->start.tick, 0, FORMAT_UNIT_RATE };
}

const char *clock_name(const struct clock *clock)
{
    static const char *const names[] = { "cycles", "monotonic", "caller" };
    return names[clock->kind];
}

static double rate_between(struct clock_sample from, struct clock_sample to)
{
    return (double)(to.ns - from.ns) / (double)(to.tick - from.tick) * (double)FORMAT_UNIT_RATE;
}

void clock_calibrate(struct clock *clock)
{
    if (clock->kind != CLOCK_KIND_CYCLES)
        return;
    struct clock_sample now = sample(clock);
    while (now.ns - clock->start.ns < FIRST_BASELINE_NS)
        now = sample(clock);
    if (now.tick > clock->start.tick)
        clock->calibration.rate = (uint64_t)rate_between(clock->start, now);
}

void clock_steer(struct clock *clock, uint64_t period_ns)
{
    if (clock->kind == CLOCK_KIND_CYCLES)
        clock_steer_by(clock, sample(clock), period_ns);
}

void clock_steer_by(struct clock *clock, struct clock_sample now, uint64_t period_ns)
{
    if (now.ns - clock->latest.ns < period_ns / 8)
        return;
    uint64_t true_ns = now.ns - clock->start.ns;
    uint64_t line_ns = calibration_ns(&clock->calibration, now.tick);
    if (true_ns > line_ns + JUMP_NS)
        line_ns = true_ns;

    /* A counter that ran on or was reset during a suspend gives a rate that must not be believed. */
    double known = (double)clock->calibration.rate;
    double rate = now.tick > clock->latest.tick ? rate_between(clock->latest, now) : known;
    if (rate < known / 2.5 || rate > known * 2.5)
        rate = known;
    double bend = 1 + ((double)true_ns - (double)line_ns) / (double)period_ns;
    clock->calibration = (struct calibration){ now.tick, line_ns, (uint64_t)(rate * MAX_OF(bend, 0.5)) };
    clock->latest = now;
}

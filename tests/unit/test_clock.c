/* Steering the cycle counter's line over simulated hours. */
#include "unit.h"

#include "../../rts/trace/clock.c" /* NOLINT(bugprone-suspicious-include): the library does not export it */
#include "../../rts/trace/os.c"    /* NOLINT(bugprone-suspicious-include) */

#define PERIOD_NS (250 * NS_PER_MS)

struct world {
    GRand *random;
    struct clock clock;
    double ns_per_tick;
    uint64_t tick;
    double ns;
};

static struct world world_start(void)
{
    struct world world = { g_rand_new_with_seed(1), .ns_per_tick = 1 / 2.6, .tick = UINT64_C(1) << 50 };
    struct clock_sample start = { world.tick, 0 };
    /* The first calibration is over a short time, and off by 300 parts in a million. */
    uint64_t rate = (uint64_t)(world.ns_per_tick * 1.0003 * (double)FORMAT_UNIT_RATE);
    world.clock = (struct clock){ CLOCK_KIND_CYCLES, .start = start, .latest = start,
                                  .calibration = { world.tick, 0, rate } };
    return world;
}

static double error_ns(const struct world *world)
{
    return ABS((double)calibration_ns(&world->clock.calibration, world->tick) - world->ns);
}

/* Lets time pass and steers, by a sample with some noise. Returns the error just before that. */
static double pass(struct world *world, double ns, uint64_t next_period_ns)
{
    world->tick += (uint64_t)(ns / world->ns_per_tick);
    world->ns += ns;
    double error = error_ns(world);
    uint64_t before_ns = calibration_ns(&world->clock.calibration, world->tick);
    uint64_t seen_ns = (uint64_t)(world->ns + g_rand_double_range(world->random, -40, 40));
    clock_steer_by(&world->clock, (struct clock_sample){ world->tick, seen_ns }, next_period_ns);
    assert_true(calibration_ns(&world->clock.calibration, world->tick) >= before_ns);
    return error;
}

static void settle(struct world *world)
{
    for (uint64_t period_ns = 4 * NS_PER_MS; period_ns < PERIOD_NS; period_ns *= 4)
        assert_true(pass(world, (double)period_ns, MIN_OF(4 * period_ns, PERIOD_NS)) < 10000);
}

/* The monotonic clock's rate wanders, is stepped by a time daemon, and the flusher is often late. */
static void stays_within_ten_microseconds_for_a_day(void **state)
{
    (void)state;
    struct world world = world_start();
    settle(&world);
    for (int step = 0; world.ns < 24 * 3600e9; step++) {
        double most = step % 256 == 0 ? 10e-6 : 0.02e-6;
        world.ns_per_tick *= 1 + g_rand_double_range(world.random, -most, most);
        assert_true(pass(&world, PERIOD_NS * g_rand_double_range(world.random, 1, 2), PERIOD_NS) < 10000);
    }
    g_rand_free(world.random);
}

static void recovers_after_a_sharp_slew(void **state)
{
    (void)state;
    struct world world = world_start();
    settle(&world);
    for (int sign = -1; sign <= 1; sign += 2) {
        world.ns_per_tick *= 1 + sign * 500e-6;
        assert_true(pass(&world, PERIOD_NS, PERIOD_NS) < 130000);
        assert_true(pass(&world, PERIOD_NS, PERIOD_NS) < 10000);
    }
    g_rand_free(world.random);
}

/* As when the process is stopped, just after the line was bent. */
static void a_long_pause_is_made_good(void **state)
{
    (void)state;
    struct world world = world_start();
    settle(&world);
    pass(&world, 3600e9, PERIOD_NS);
    pass(&world, PERIOD_NS, PERIOD_NS);
    assert_true(pass(&world, PERIOD_NS, PERIOD_NS) < 10000);
    g_rand_free(world.random);
}

UNIT_TESTS(cmocka_unit_test(stays_within_ten_microseconds_for_a_day),
           cmocka_unit_test(recovers_after_a_sharp_slew), cmocka_unit_test(a_long_pause_is_made_good))

#include "gate/load.h"

#include <math.h>

/* A share below this changes no timing by as much as a regression must. */
static const double quiet_limit = 0.10;
static const double stall_gap_limit = 0.05;
static const double heavy_limit = 0.15;

static double least_of(const struct runs *runs, const struct metric *metric)
{
    const struct trend *trend = runs_find(runs, metric, "");
    double least = NAN;
    for (guint i = 0; trend && i < trend->values->len; i++)
        least = fmin(least, g_array_index(trend->values, double, i));
    return least;
}

static bool is_quiet_alone(const struct runs *quiet, const struct runs *other)
{
    bool is_alone = false;
    for (const char *const *name = (const char *[]){ "machine.stall_share", "machine.spike_share", NULL };
         *name; name++) {
        double least = least_of(quiet, catalogue_find(*name));
        is_alone |= least < quiet_limit && least_of(other, catalogue_find(*name)) > least + quiet_limit;
    }
    return is_alone;
}

struct load load_assess(const struct runs *base, const struct runs *fresh)
{
    const struct metric *stalls = catalogue_find("machine.stall_share");
    const struct metric *spikes = catalogue_find("machine.spike_share");
    double base_stalls = runs_median(base, stalls, "");
    double stall_gap = runs_median(fresh, stalls, "") - base_stalls;
    double base_spikes = runs_median(base, spikes, "");
    double fresh_spikes = runs_median(fresh, spikes, "");
    struct load load = { .is_spiky = fmin(base_spikes, fresh_spikes) > heavy_limit,
                         .is_stalled = fmax(base_stalls, base_stalls + stall_gap) > heavy_limit,
                         .only_base_was_quiet = is_quiet_alone(base, fresh),
                         .only_new_was_quiet = is_quiet_alone(fresh, base) };
    if (fabs(stall_gap) > stall_gap_limit)
        load.disturbance = stall_gap > 0
                               ? "capabilities with work waited longer for a processor in the new runs"
                               : "capabilities with work waited longer for a processor in the base runs";
    else if (base_stalls > heavy_limit)
        load.disturbance = "capabilities with work waited for a processor on both sides";
    else if (fabs(base_spikes - fresh_spikes) > quiet_limit)
        load.disturbance = "threads seem to have been interrupted far more on one side";
    load.spared_the_new = base_stalls + stall_gap <= quiet_limit && stall_gap <= stall_gap_limit &&
                          fresh_spikes - base_spikes <= quiet_limit;
    return load;
}

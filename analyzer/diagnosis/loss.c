/* Reckoning time lost. Every loss is elapsed time, so that findings of different kinds can be ranked. */
#include "diagnosis/rule.h"

#define LEAST_LOSS_NS (2 * MS)
#define LARGE_LOSS_NS (1000 * MS)

uint64_t stall_ns(const struct collection *collection)
{
    uint64_t ns = collection->last_stop_ns - MIN(collection->last_stop_ns, collection->request_ns);
    return ns >= LONG_DELAY_NS && !collection->crosses_loss ? ns : 0;
}

struct series loss_series(const struct model *model)
{
    return series_make(SERIES_SUM, model->begin_ns, (size_t)2 * SLICES);
}

struct loss loss_from_delays(const struct inquest *inquest, const struct series *delays)
{
    struct loss loss;
    for (size_t slice = 0; slice < SLICES; slice++)
        loss.ns[slice] =
            model_column_amount(inquest->model, delays, slice, SLICES) / inquest->model->processes->len;
    return loss;
}

struct loss loss_from_stalls(const struct inquest *inquest, unsigned from_octave, unsigned to_octave)
{
    uint64_t all_ns = 0;
    uint64_t wanted_ns = 0;
    for (unsigned octave = 0; octave < OCTAVES; octave++) {
        all_ns += inquest->stalls->total_ns[octave];
        wanted_ns += octave >= from_octave && octave < to_octave ? inquest->stalls->total_ns[octave] : 0;
    }
    struct loss all = loss_from_delays(inquest, &inquest->stalls->series);
    struct loss loss = { 0 };
    loss_add(&loss, &all, value_number(value_ratio(wanted_ns, all_ns)));
    return loss;
}

static double usable_ns(const struct inquest *inquest, const struct series *wanted, size_t slice)
{
    double wanted_ns = model_column_amount(inquest->model, wanted, slice, SLICES);
    bool has_own_caps = inquest->runtime == RUNTIME_OS_THREADS || inquest->runtime == RUNTIME_RUBY;
    return has_own_caps ? wanted_ns : MIN(wanted_ns, inquest->spare_ns[slice]);
}

/* With `usable` more time beside `running`, the same work takes running / (running + usable) as long. */
struct loss loss_from_idling(const struct inquest *inquest, const struct series *wanted)
{
    struct loss loss;
    double length_ns = (double)inquest->elapsed_ns / SLICES;
    for (size_t slice = 0; slice < SLICES; slice++) {
        double usable = usable_ns(inquest, wanted, slice);
        loss.ns[slice] =
            usable > 0 ? length_ns * usable / (MAX(inquest->running_ns[slice], length_ns) + usable) : 0;
    }
    return loss;
}

void loss_claim_idling(struct inquest *inquest, const struct series *wanted)
{
    for (size_t slice = 0; slice < SLICES; slice++)
        inquest->spare_ns[slice] = MAX(0, inquest->spare_ns[slice] - usable_ns(inquest, wanted, slice));
}

void loss_add(struct loss *loss, const struct loss *more, double factor)
{
    for (size_t slice = 0; slice < SLICES; slice++)
        loss->ns[slice] = MAX(0, loss->ns[slice] + factor * more->ns[slice]);
}

uint64_t loss_total_ns(const struct loss *loss)
{
    double total_ns = 0;
    for (size_t slice = 0; slice < SLICES; slice++)
        total_ns += loss->ns[slice];
    return (uint64_t)MIN(total_ns + 0.5, 9e18);
}

bool loss_matters(const struct inquest *inquest, const struct loss *loss, double share)
{
    uint64_t total_ns = loss_total_ns(loss);
    double bar_ns = share * (double)inquest->elapsed_ns;
    double acute_ns = 0;
    for (size_t slice = 0; slice < SLICES; slice++)
        acute_ns += loss->ns[slice] >= 3 * bar_ns / SLICES ? loss->ns[slice] : 0;
    return total_ns >= LEAST_LOSS_NS && ((double)total_ns >= bar_ns || acute_ns >= LARGE_LOSS_NS);
}

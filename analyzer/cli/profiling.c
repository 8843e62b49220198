#include "cli/profiling.h"

bool profiling_parse(const struct request *request, struct profile_options *options)
{
    int measure = (int)options->measure;
    if (!option_choice(request, "measure", &measure))
        return false;
    options->measure = (enum measure)measure;
    options->excluded = option_values(request, "exclude");
    return true;
}

const char *profiling_lacks(const struct model *model, const struct profile *profile, enum measure measure)
{
    if (measure == MEASURE_CPU && profile->has_calls && !(model->classes & EVT_CLASS_SCHED))
        return "on-CPU time needs the scheduler's events; record them with +trace=default,call";
    if (measure >= MEASURE_OBJECTS && !(model->classes & EVT_CLASS_ALLOC))
        return "the log has no allocations; record them with +trace=default,call,alloc";
    return NULL;
}

bool profiling_has_measure(struct reading *reading, const struct profile *profile)
{
    const char *lack = profiling_lacks(reading->model, profile, profile->options.measure);
    if (lack) {
        complain("%s", lack);
        reading->failed = true;
    }
    return !lack;
}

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

bool profiling_has_measure(struct reading *reading, const struct profile *profile)
{
    uint32_t classes = reading->model->classes;
    enum measure measure = profile->options.measure;
    if (measure == MEASURE_CPU && profile->has_calls && !(classes & EVT_CLASS_SCHED))
        complain("on-CPU time needs the scheduler's events; record them with +trace=default,call");
    else if (measure >= MEASURE_OBJECTS && !(classes & EVT_CLASS_ALLOC))
        complain("the log has no allocations; record them with +trace=default,call,alloc");
    else
        return true;
    reading->failed = true;
    return false;
}

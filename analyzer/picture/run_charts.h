/* Base runs against new ones: each run's headline metrics, as multiples of the base's median. */
#ifndef RUN_CHARTS_H
#define RUN_CHARTS_H

#include "gate/runs.h"
#include "picture/chart.h"

void chart_comparison(const struct runs *base, const struct runs *fresh, GPtrArray *charts);

#endif

/* What the analyzer may ask of the merge beyond evlog.h. */
#ifndef MERGE_H
#define MERGE_H

#include "evlog.h"

/* Before the first read: only the events of each process need come in order, which is much faster when there
 * are many. Processes then take turns, a few hundred events at a time. */
void merge_loosen(evlog_reader *reader);

#endif

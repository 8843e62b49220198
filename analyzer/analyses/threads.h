/* Where threads spent their time. Reports the tables "threads", "labels" and "objects". */
#ifndef ANALYSES_THREADS_H
#define ANALYSES_THREADS_H

#include "model/model.h"

/* In the order of THREADS_SORT_WORDS. */
enum threads_sort {
    THREADS_BY_RUNNING,
    THREADS_BY_RUNNABLE,
    THREADS_BY_BLOCKED,
    THREADS_BY_FOREIGN,
    THREADS_BY_GC,
    THREADS_BY_RUNS,
    THREADS_BY_WAKEUPS,
    THREADS_BY_MIGRATIONS,
    THREADS_BY_ID
};

#define THREADS_SORT_WORDS "running|runnable|blocked|foreign|gc|runs|wakeups|migrations|id"

struct threads_options {
    enum threads_sort sort;
    size_t top;        /* rows of "threads" and "objects"; 0 for all */
    size_t top_labels; /* rows of "labels"; 0 for all */
};

extern const struct analysis threads_analysis;

#endif

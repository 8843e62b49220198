/* What the tracer does for `evtrace record`, whose folder is named by $EVTRACE_RECORD. */
#ifndef RECORDER_H
#define RECORDER_H

#include <stdbool.h>

bool recorder_is_present(void);
/* True for the first process of the recording to ask for `out`. Siblings cannot tell by their environment. */
bool recorder_claim(const char *out);
void recorder_list(const char *log_path);

#endif

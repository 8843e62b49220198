/* For a log that is too large to keep whole: a second look at the moments of its findings. */
#ifndef REPORT_WINDOWS_H
#define REPORT_WINDOWS_H

#include "report/page.h"

/* Of struct detail *, in order, and together within `budget` bytes. There are none for a pipe, which cannot
 * be read again. */
GPtrArray *windows_read(const struct reading *reading, const struct figures *figures,
                        const GPtrArray *findings, size_t budget);

#endif

/* Which sources are files of one run. */
#ifndef NATIVE_FAMILY_H
#define NATIVE_FAMILY_H

#include "native.h"

/* True when `other` is another file of the source's run, and so a `struct native` too. */
bool native_is_of_run(const struct source *other, const struct native *source);

#endif

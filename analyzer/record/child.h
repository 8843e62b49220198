/* Running a program so that its caller cannot tell that we are in between. */
#ifndef RECORD_CHILD_H
#define RECORD_CHILD_H

#include <stdbool.h>

/* Passes on signals until it ends, and returns its wait status. When it could not start, returns -1 with
 * errno set. Those signals are left blocked. */
int child_run(const char *path, char **argv, char **environment);

/* Ends this process by the signal that ended the child, if one did. Otherwise returns its exit status. */
int child_mirror(int status);

#endif

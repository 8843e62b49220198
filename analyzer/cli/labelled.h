/* A label may come long after its thread began. This finds out beforehand which threads --thread will mean.
 */
#ifndef LABELLED_H
#define LABELLED_H

#include "model/model.h"

/* Reads the logs once more, and fills model->labelled. Does nothing when only ids are selected, or when a log
 * is a pipe; a thread then counts from its label on. False after a complaint. */
bool labelled_find(struct model *model, const GPtrArray *paths);

#endif

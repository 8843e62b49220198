/* Restating: the records from which a model can pick up in mid-run, made from the model as it stands. */
#ifndef RESTATE_H
#define RESTATE_H

#include "model/model.h"

struct restater;

struct restate_sink {
    void (*put)(void *context, const struct evlog_type *type, struct evlog_lane lane,
                const evlog_event *record);
    void *context;
};

/* Before any event. The model owns the result. */
struct restater *restater_watch(struct model *model);

/* Hands the sink the state of the selected capabilities and threads, stamped with the model's time. */
void restater_run(struct restater *restater, const struct model *model, struct restate_sink sink);

/* As evlog_symbol(), and also for the symbols that restating made up. */
const struct evlog_symbol *restater_symbol(const struct restater *restater, uint64_t id);

#endif

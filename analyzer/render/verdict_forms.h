/* A gate's verdict for a terminal, a script, a CI server and a pull request. */
#ifndef RENDER_VERDICT_FORMS_H
#define RENDER_VERDICT_FORMS_H

#include "results/verdict.h"

#include <stdio.h>

void verdict_text(FILE *out, const struct verdict *verdict);
void verdict_json(FILE *out, const struct verdict *verdict);
void verdict_junit(FILE *out, const struct verdict *verdict);
void verdict_markdown(FILE *out, const struct verdict *verdict);

#endif

/* Findings as text and as JSON. `logs` are the last words of the command that shows each worst window. */
#ifndef RENDER_FINDINGS_H
#define RENDER_FINDINGS_H

#include "diagnosis/diagnosis.h"
#include "render/json.h"

void findings_print(FILE *out, const GPtrArray *findings, uint64_t elapsed_ns, const char *logs);
void findings_json(struct json *json, const GPtrArray *findings, const char *logs);

#endif

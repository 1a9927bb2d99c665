/* What `whorl deploy` and `whorl tune` tell people, from what they print as JSON. */
#pragma once

#include "model/legacy.h"

void report_choices(const json_t *status, FILE *stream);
void report_run_status(const json_t *status, FILE *stream);
void report_tuning(const json_t *result, FILE *stream);
/* As in "ranks 4, binding cores". */
char *report_settings(const json_t *settings);

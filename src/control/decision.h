/* A line on standard output for each thing that a controller does, with its reason. */
#pragma once

#include "model/legacy.h"

void decisions_configure(bool as_json, bool is_dry);
/* Takes over `figures`, an object or NULL. Drops the line if the reader is not keeping up. */
void decision_log(const char *subject, const char *action, json_t *figures,
		  const char *reason_format, ...) __attribute__((format(printf, 4, 5)));
double decisions_dropped(void);

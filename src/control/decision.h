/* The decision log: one line for each thing that a controller does, with its reason. */
#pragma once

#include "control/context.h"
#include "model/json.h"

/*
 * `figures` is an object of further keys for the JSON form, or NULL; it is freed here. The line is
 * dropped and counted if the log's reader is not keeping up.
 */
void decision_log(struct control_context *context, const char *subject, const char *action,
		  json_t *figures, const char *reason_format, ...)
	__attribute__((format(printf, 5, 6)));

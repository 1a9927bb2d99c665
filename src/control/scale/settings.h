/* The config of a pool. */
#pragma once

#include "control/scale/forecast.h"
#include "model/schema/document.h"

extern const struct value_rule scale_rules[];

struct pool_settings {
	struct document document;
	const json_t *queue, *provider; /* its sections */
	const struct queue_kind *queue_kind;
	const struct provider_kind *provider_kind;
	struct pool_bounds bounds;
	double interval_s, startup_s, start_timeout_s, command_timeout_s;
	char *profiles; /* a folder, or NULL */
};

bool pool_settings_read(struct pool_settings *settings, const char *path, struct error *error);
void pool_settings_free(struct pool_settings *settings);

/* The scaler's config, and the settings that follow from it. */
#pragma once

#include "control/scale/providers/table.h"
#include "control/scale/queues/table.h"

struct queue_section {
	struct variant_section values;
};

struct provider_section {
	struct variant_section values;
};

#include "model/schema/declare.h"

#include "control/scale/config.def"

struct scale_settings {
	struct document document;
	struct scale_config config;
	struct task_queue queue;
	struct provider provider; /* the pool adds its label and state folder */
	struct provider_shared_keys provider_shared;
	struct pool_bounds bounds;
	char *profiles; /* an absolute path, or NULL */
};

/* Call scale_settings_free afterwards, whatever the outcome. */
bool scale_settings_read(struct scale_settings *settings, const char *path, struct error *error);
void scale_settings_free(struct scale_settings *settings);

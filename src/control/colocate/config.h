/* The `best_effort` section of the governor's config, and the settings that follow from it. */
#pragma once

#include <hwloc/bitmap.h>

#include "base/user.h"
#include "control/job_demand.h"
#include "model/schema/declare.h"

#include "control/colocate/config.def"

struct best_effort_settings {
	const struct best_effort_config *config;
	const char *folder; /* in which the jobs run */
	char *parent_cgroup;
	hwloc_bitmap_t cpus; /* NULL for any */
	struct user user;
};

/* Also sets each job's `demand`. The config and its document must outlast the settings. */
bool best_effort_settings_make(struct best_effort_settings *settings,
			       const struct document *document, struct best_effort_config *config,
			       struct error *error);
void best_effort_settings_free(struct best_effort_settings *settings);

/* The queues that a pool can serve. A new one is a file here and a row in queue_kind.c. */
#pragma once

#include "base/text.h"
#include "control/scale/census.h"
#include "control/scale/tools.h"

struct queue_kind {
	const char *name;
	const char *const *needed_keys;
	bool (*check)(const struct pool_settings *settings, struct error *error); /* may be NULL */
	bool (*count)(const struct pool_settings *settings, struct census *census,
		      struct error *error);
	/* Where workers cannot have any name: the list of those allowed. May be NULL. */
	json_t *(*list_names)(const struct pool_settings *settings, struct error *error);
	/* For sh. It is the worker of that name, and at SIGTERM it ends as soon as it has no task.
	 */
	void (*write_worker)(const struct pool_settings *settings, const char *name, FILE *script);
};

extern const struct queue_kind work_queue_kind, slurm_queue_kind;

const struct queue_kind *queue_kind_named(const char *name);

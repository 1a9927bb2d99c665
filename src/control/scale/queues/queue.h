/* The queues that a pool can serve. A new one is a file here, its keys, and a row in table.c. */
#pragma once

#include "base/text.h"
#include "control/scale/snapshot.h"
#include "control/scale/variant.h"

struct task_queue {
	const struct queue_kind *kind;
	void *keys; /* the struct of the kind's own table */
	struct resources worker;
	const char *config_folder;
	double timeout_s; /* of each request to the queue */
};

struct queue_kind {
	struct section_variant variant;
	bool (*poll)(const struct task_queue *queue, struct queue_snapshot *snapshot,
		     struct error *error);
	/* Lists the names that a new worker may have. NULL if any name will do. */
	bool (*list_names)(const struct task_queue *queue, text_list *names, struct error *error);
	/* The address to which workers connect. NULL if the queue has none. */
	const char *(*address)(const struct task_queue *queue);
	/* Writes the worker's script for sh. At SIGTERM it must exit once it has no task. */
	void (*write_worker)(const struct task_queue *queue, const char *name, FILE *script);
};

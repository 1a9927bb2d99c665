#include "control/scale/queues/queue_kind.h"

#include <string.h>

static const struct queue_kind *const kinds[] = {&work_queue_kind, &slurm_queue_kind};

const struct queue_kind *queue_kind_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (!strcmp(kinds[i]->name, name))
			return kinds[i];
	return NULL;
}

#include "host/schedulers/table.h"

#include <string.h>

#include "base/alloc.h"

static const struct scheduler *const schedulers[] = {
	&slurm_scheduler, &pbs_scheduler, &torque_scheduler, &lsf_scheduler, &local_scheduler};

const struct scheduler *scheduler_named(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(schedulers); i++)
		if (!strcasecmp(schedulers[i]->name, name))
			return schedulers[i];
	return NULL;
}

const struct scheduler *scheduler_of_environment(const struct words *environment)
{
	for (size_t i = 0; i < COUNT_OF(schedulers); i++)
		if (schedulers[i]->id_variable &&
		    words_variable(environment, schedulers[i]->id_variable))
			return schedulers[i];
	return NULL;
}

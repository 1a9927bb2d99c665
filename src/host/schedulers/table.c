#include "host/schedulers/table.h"

#include <string.h>

#include "base/alloc.h"

#define CLIENT(name, NAME) &name##_scheduler,
#define NAME_OF(name, NAME) #name,

static const struct scheduler *const schedulers[] = {SCHEDULERS(CLIENT)};
const char *const scheduler_kind_names[SCHEDULER_COUNT] = {SCHEDULERS(NAME_OF)};

enum scheduler_kind scheduler_kind_named(const char *name)
{
	enum scheduler_kind kind = 0;

	while (kind < SCHEDULER_COUNT && strcasecmp(scheduler_kind_names[kind], name ?: "") != 0)
		kind++;
	return kind;
}

const struct scheduler *scheduler_of_kind(enum scheduler_kind kind)
{
	return kind < SCHEDULER_COUNT ? schedulers[kind] : NULL;
}

const struct scheduler *scheduler_of_environment(const struct words *environment)
{
	for (size_t i = 0; i < COUNT_OF(schedulers); i++)
		if (schedulers[i]->id_variable &&
		    words_variable(environment, schedulers[i]->id_variable))
			return schedulers[i];
	return NULL;
}

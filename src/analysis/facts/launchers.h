/* Programs that start a job's ranks and do none of its work. */
#pragma once

#include "model/profile.h"

struct launcher {
	const char *const *programs;
	bool starts_elsewhere; /* a daemon starts the ranks, even those on this node */
	/* Its options, by the number of separate words that follow each. May be NULL. */
	const char *const *options[3];
};

/* NULL for any other program. */
const struct launcher *launcher_of(const struct profile_process *process);
/* The launcher's command line, changed to run whorl in front of each rank. */
char *launcher_remedy(const struct launcher *launcher, const struct words *arguments);

#pragma once

#include "host/schedulers/scheduler.h"

extern const struct scheduler slurm_scheduler, pbs_scheduler, torque_scheduler, lsf_scheduler,
	local_scheduler;

/* NULL for an unknown name, or for NULL. */
const struct scheduler *scheduler_named(const char *name);
/* The scheduler that started the process with this environment, or NULL. */
const struct scheduler *scheduler_of_environment(const struct words *environment);

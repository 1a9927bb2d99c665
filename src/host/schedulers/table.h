/* The one table of schedulers. A new scheduler is a file here and a row in SCHEDULERS. */
#pragma once

#include "host/schedulers/scheduler.h"

#define SCHEDULERS(ROW)                                                                            \
	ROW(slurm, SLURM)                                                                          \
	ROW(pbs, PBS)                                                                              \
	ROW(torque, TORQUE)                                                                        \
	ROW(lsf, LSF)                                                                              \
	ROW(local, LOCAL)

#define SCHEDULER_DECLARE(name, NAME) extern const struct scheduler name##_scheduler;
#define SCHEDULER_VALUE(name, NAME) SCHEDULER_##NAME,

SCHEDULERS(SCHEDULER_DECLARE)

/* The choices of a key of type CHOICE(scheduler_kind). */
enum scheduler_kind {
	SCHEDULERS(SCHEDULER_VALUE) SCHEDULER_COUNT,
	SCHEDULER_UNSET = SCHEDULER_COUNT,
};

extern const char *const scheduler_kind_names[SCHEDULER_COUNT];

/* SCHEDULER_UNSET for an unknown name, or for NULL. */
enum scheduler_kind scheduler_kind_named(const char *name);
/* NULL for SCHEDULER_UNSET. */
const struct scheduler *scheduler_of_kind(enum scheduler_kind kind);
/* The scheduler that started the process with this environment, or NULL. */
const struct scheduler *scheduler_of_environment(const struct words *environment);

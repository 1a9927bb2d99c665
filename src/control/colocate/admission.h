/* Decides from its fingerprint whether a best-effort job may start. */
#pragma once

#include "control/job_demand.h"

struct spare_resources {
	double cores, memory_bytes;
	const char *sensitive; /* the name of a running memory-sensitive container, or NULL */
	bool has_resctrl;
};

enum admission {
	/* The job starts. */
	ADMISSION_FREE,
	ADMISSION_TRIAL,       /* on a small quota, while it is profiled */
	ADMISSION_PARTITIONED, /* with a part of the cache and of the memory bandwidth */
	/* The job waits. */
	ADMISSION_INTERFERES,
	ADMISSION_NO_MEMORY,
	ADMISSION_NO_CORES,
};

enum admission admission_decide(const struct job_demand *demand,
				const struct spare_resources *spare);

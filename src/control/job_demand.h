/* The few figures of a fingerprint that the controllers act on. */
#pragma once

#include "model/fingerprint.h"
#include "model/schema/document.h"

struct job_demand {
	double cores, peak_bytes, cpu_s, off_cpu_s;
	double memory_share;	  /* of the time that it runs, in its own code or in the kernel */
	bool is_memory_bound;	  /* it harms others through the cache and the memory bus */
	bool is_memory_sensitive; /* it is harmed by those that do */
};

#define UNKNOWN_JOB_DEMAND ((struct job_demand){NAN, NAN, NAN, NAN, NAN, false, false})

struct job_demand job_demand_of(const struct fingerprint *fingerprint);
/* The file holds a profile or a fingerprint. On failure, `demand` is left as it was. */
bool job_demand_load(struct job_demand *demand, const char *path, struct error *error);
/* `path` points to a config's `fingerprint` member. If that is null, the demand is unknown. */
bool job_demand_from_config(struct job_demand *demand, const struct document *document,
			    char *const *path, struct error *error);

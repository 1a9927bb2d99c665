#include "control/job_demand.h"

#include "analysis/analysis.h"

#define MEMORY_BOUND_SHARE 0.3
#define SENSITIVE_SHARE 0.1
/* A working set of this size exceeds a core's private cache, so it depends on the shared one. */
#define SENSITIVE_SET_BYTES (2 << 20)

struct job_demand job_demand_of(const struct fingerprint *fingerprint)
{
	const double *budget = fingerprint->budget;
	double running = budget[PART_MEMORY] + either(budget[PART_COMPUTE], 0) +
			 either(budget[PART_SYSTEM], 0);
	struct job_demand demand = {
		.peak_bytes = either(fingerprint->memory.upper_bound_bytes,
				     fingerprint->memory.peak_bytes),
		.cpu_s = either(fingerprint_cpu_s(fingerprint), fingerprint->cpu.user_s),
		.off_cpu_s = fingerprint->wall_s *
			     (either(budget[PART_IO], 0) + either(budget[PART_IDLE], 0)),
		.memory_share = budget[PART_MEMORY] ? budget[PART_MEMORY] / running : 0,
	};

	demand.cores = either(fingerprint->cpu.cores_wanted, demand.cpu_s / fingerprint->wall_s);
	demand.is_memory_bound = demand.memory_share >= MEMORY_BOUND_SHARE;
	demand.is_memory_sensitive = demand.memory_share >= SENSITIVE_SHARE ||
				     fingerprint->memory.working_set_bytes >= SENSITIVE_SET_BYTES;
	return demand;
}

bool job_demand_load(struct job_demand *demand, const char *path, struct error *error)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = analysis_load_default(path, error);

	if (fingerprint)
		*demand = job_demand_of(fingerprint);
	return fingerprint;
}

bool job_demand_from_config(struct job_demand *demand, const struct document *document,
			    char *const *path, struct error *error)
{
	AUTO_FREE char *absolute = *path ? document_path(document, *path) : NULL;
	struct error failure;

	*demand = UNKNOWN_JOB_DEMAND;
	if (!absolute || job_demand_load(demand, absolute, &failure))
		return true;
	document_fail(document, document_line(document, path), error, "%s", failure.cause);
	return error_remedy(
		error,
		"Name a profile from `whorl run` or `whorl attach`, or leave `fingerprint` out.");
}

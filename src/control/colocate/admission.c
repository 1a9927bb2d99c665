#include "control/colocate/admission.h"

#include "analysis/analysis.h"

#define MEMORY_BOUND_SHARE 0.3
#define SENSITIVE_SHARE 0.1
/* More than a core's own cache holds, so it lives in the shared one. */
#define SENSITIVE_SET_BYTES (2 << 20)
/* Jobs in the idle class may outnumber the spare cores a little, which leaves none of them empty.
 */
#define LEAST_SPARE_CORES (-0.5)

struct appetite appetite_of(const json_t *fingerprint)
{
	double memory = json_number_at(fingerprint, "budget.memory"),
	       wall_s = json_number_at(fingerprint, "wall_s");
	double running = memory + either(json_number_at(fingerprint, "budget.compute"), 0) +
			 either(json_number_at(fingerprint, "budget.system"), 0);
	struct appetite appetite = {
		.peak_bytes = either(json_number_at(fingerprint, "memory.upper_bound_bytes"),
				     json_number_at(fingerprint, "memory.peak_bytes")),
		.cpu_s = either(legacy_cpu_s(fingerprint),
				json_number_at(fingerprint, "cpu.user_s")),
		.off_cpu_s = wall_s * (either(json_number_at(fingerprint, "budget.io"), 0) +
				       either(json_number_at(fingerprint, "budget.idle"), 0)),
		.memory_share = memory ? memory / running : 0,
	};

	appetite.cores =
		either(json_number_at(fingerprint, "cpu.cores_wanted"), appetite.cpu_s / wall_s);
	appetite.is_memory_bound = appetite.memory_share >= MEMORY_BOUND_SHARE;
	appetite.is_memory_sensitive =
		appetite.memory_share >= SENSITIVE_SHARE ||
		json_number_at(fingerprint, "memory.working_set_bytes") >= SENSITIVE_SET_BYTES;
	return appetite;
}

bool appetite_load(struct appetite *appetite, const char *path, struct error *error)
{
	AUTO_JSON json_t *fingerprint = legacy_analysis_load_at_site(path, error);

	*appetite = appetite_of(fingerprint);
	return fingerprint;
}

bool appetite_of_section(struct appetite *appetite, const struct document *document,
			 const json_t *section, struct error *error)
{
	const json_t *name = json_at(section, "fingerprint");
	AUTO_FREE char *path = name ? document_path(document, json_string_value(name)) : NULL;
	struct error failure;

	*appetite = appetite_of(NULL);
	if (!path || appetite_load(appetite, path, &failure))
		return true;
	document_refuse(document, name, error, "%s", failure.cause);
	return error_remedy(
		error, "Name a profile that `whorl run` or `attach` made, or leave the key out.");
}

enum admission admission_judge(const struct appetite *appetite, const struct room *room)
{
	bool is_threat = appetite->is_memory_bound && room->sensitive;

	if (is_threat && !room->has_fence)
		return ADMISSION_KEPT_AWAY;
	if (appetite->peak_bytes > room->memory_bytes)
		return ADMISSION_NO_MEMORY;
	if (room->cores < LEAST_SPARE_CORES)
		return ADMISSION_NO_CORES;
	return is_threat		       ? ADMISSION_FENCED
	       : isnan(appetite->memory_share) ? ADMISSION_TRIAL
					       : ADMISSION_FREE;
}

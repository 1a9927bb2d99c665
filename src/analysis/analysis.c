#include "analysis/analysis.h"

#include "analysis/findings/finding.h"
#include "analysis/recorder_cost.h"
#include "analysis/study.h"

/* These would describe the launcher, and be taken for the job's. */
static void withhold_verdict(json_t *fingerprint)
{
	static const char *const keys[] = {"bound",    "budget", "budget_s", "phases",
					   "timeline", "mpi",	 "per_node"};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		legacy_withhold(fingerprint, keys[i], "the job's work ran outside this recording");
	legacy_set(fingerprint, "findings", json_array());
}

static void withhold_use(json_t *fingerprint, const char *without_probes)
{
	static const char *const keys[] = {"bound", "cpu",	"memory",  "io",
					   "files", "block_io", "network", "links"};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		legacy_withhold(fingerprint, keys[i],
				i || !without_probes ? "the profile has nothing of the job yet"
						     : without_probes);
}

static void withhold_cpu_time(json_t *fingerprint, const char *reason)
{
	static const char *const keys[] = {"cpu.total_s", "cpu.user_s", "cpu.system_s",
					   "cpu.cores_busy", "cpu.cores_wanted"};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		legacy_withhold(fingerprint, keys[i], reason);
}

json_t *legacy_analysis_with_lanes(const struct profile *profile, const struct libraries *libraries,
				   json_t **lanes)
{
	AUTO_FREE struct study *study = alloc_zeroed(1, sizeof(*study));
	const char *without_probes = profile_absence(profile, "probes");
	json_t *fingerprint = legacy_new();

	*study = (struct study){
		.profile = profile, .fingerprint = fingerprint, .has_probes = !without_probes};
	legacy_explain(fingerprint, "memory.task_peak_bytes", "only an import has it");
	legacy_explain(fingerprint, "memory.peak_is_upper_bound", "only an import has it");
	legacy_explain(fingerprint, "job.name_prefix", "only an import has it");
	file_table_init(&study->files, profile);
	study->nodes = alloc_zeroed(profile->last_node + 1, sizeof(*study->nodes));
	study_meanings(study, libraries);
	study_family(study);
	study_worlds(study);
	study_weights(study);
	study_memory_time(study);
	study_blurs(study);
	if (lanes)
		study_lanes(study);
	study_workers(study);
	if (lanes)
		*lanes = describe_lanes(study);
	describe_setting(study);
	describe_job(study);
	describe_cpu(study);
	describe_bytes(study);
	describe_links(study);
	describe_files(study);
	describe_ranks(study);
	describe_timeline(study);
	describe_tmpfs(study);
	describe_peak(study);
	describe_deaths(study);
	describe_heaps(study);
	describe_memory(study);
	describe_devices(study);
	describe_recorder(profile, fingerprint);
	if (profile_absence(profile, "children"))
		withhold_cpu_time(fingerprint, profile_absence(profile, "children"));
	if (!profile->threads.count)
		withhold_use(fingerprint, without_probes);
	if (describe_gaps(study))
		findings_describe(study);
	else
		withhold_verdict(fingerprint);
	findings_lead_with_failure(fingerprint);
	legacy_explain_rest(fingerprint, without_probes ?: "nothing of it was seen");
	file_table_free(&study->files);
	free(study->nodes);
	free(study->stacks);
	free(study->processes);
	free(study->threads);
	free(study->sample_s);
	free(study->is_left_out);
	map_clear(&study->memory_shares);
	return fingerprint;
}

json_t *legacy_analysis_fingerprint(const struct profile *profile,
				    const struct libraries *libraries)
{
	return legacy_analysis_with_lanes(profile, libraries, NULL);
}

struct fingerprint *analysis_fingerprint(const struct profile *profile,
					 const struct libraries *libraries)
{
	AUTO_JSON json_t *tree = legacy_analysis_fingerprint(profile, libraries);

	return fingerprint_copy(legacy_typed(tree));
}

#include "analysis/analysis.h"

#include "analysis/code/code_builder.h"
#include "analysis/facts/processes.h"
#include "analysis/findings/files/rule.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/health.h"
#include "analysis/findings/sampled_time.h"
#include "analysis/sections/commands.h"
#include "analysis/sections/cpu.h"
#include "analysis/sections/devices.h"
#include "analysis/sections/functions.h"
#include "analysis/sections/gaps.h"
#include "analysis/sections/io.h"
#include "analysis/sections/job.h"
#include "analysis/sections/kills.h"
#include "analysis/sections/links.h"
#include "analysis/sections/memory.h"
#include "analysis/sections/memory_peak.h"
#include "analysis/sections/mpi.h"
#include "analysis/sections/network.h"
#include "analysis/sections/nodes.h"
#include "analysis/sections/phases.h"
#include "analysis/sections/run.h"
#include "analysis/sections/timeline.h"
#include "analysis/sections/waits.h"

/* Returns whether the job's work ran inside the recording. */
static bool describe_sections(const struct process_class *processes, const struct file_table *files,
			      const struct attribution *attribution, const address_list *addresses,
			      const struct job_budget *budget, const struct code_profile *code,
			      struct fingerprint *out)
{
	const struct profile *profile = attribution->profile;
	struct uncounted_bytes uncounted = uncounted_bytes_find(profile);
	struct run_times times = describe_run(profile, processes, files->programs, out);
	const struct fingerprint_job *job = describe_job(profile, out);
	double cpu_s = describe_cpu(attribution, processes, times.active_s, out);

	CLEANUP(call_sites_free) struct call_sites sites = call_sites_find(&code->tree);

	describe_functions(code, &sites, processes, budget, out);
	describe_network(profile, uncounted, out);

	AUTO_FREE struct node_traffic *traffic =
		describe_links(profile, processes, files->programs, uncounted, out);

	describe_io(files, uncounted, attribution->absence, out);

	const struct fingerprint_mpi *mpi =
		describe_mpi(attribution, processes, budget, code, &sites, uncounted, out);
	const double *shares = describe_timeline(attribution, budget, uncounted, out);
	struct fingerprint_phase_list *phases =
		describe_phases(profile, budget, times.startup_s + fmax(mpi->setup_s, 0), out);
	double node_peak_bytes =
		describe_nodes(profile, processes, budget, uncounted, traffic, out);
	double most_bytes = describe_memory_peak(files, uncounted, node_peak_bytes, out);

	describe_commands(profile, processes, files->programs, out);
	describe_kills(profile, most_bytes, out);
	describe_memory(attribution, addresses, budget, phases, out);
	describe_devices(profile, times, cpu_s, shares[PART_GPU], out);
	return describe_gaps(profile, processes, uncounted, job, mpi->ranks, times.active_s, out);
}

/* A file's cost has no queueing in it, so neither has the time that it is compared with. */
static double undisturbed_s(const struct fingerprint *fingerprint)
{
	double others = 1 - fingerprint->cpu.self_queued_s / fingerprint->cpu.run_queue_wait_s;

	return fingerprint_application_s(fingerprint) -
	       fmax(others * fingerprint_part_s(fingerprint, PART_CPU_WAIT), 0);
}

struct fingerprint *analysis_with_details(const struct profile *profile,
					  const struct libraries *libraries,
					  struct analysis_details *details)
{
	CLEANUP(stack_classes_free)
	struct stack_classes stacks = stacks_classify(profile, libraries);
	AUTO_FREE struct process_class *processes = processes_classify(profile, &stacks);
	CLEANUP(attribution_free)
	struct attribution attribution = attribute_cpu_time(profile, &stacks);
	CLEANUP(address_list_free)
	address_list addresses = addresses_find(profile, &stacks, processes);
	CLEANUP(memory_bound_free)
	struct memory_bound memory = memory_bound_estimate(&attribution, &addresses);
	CLEANUP(workers_free) struct workers workers = workers_find(&attribution, processes);
	CLEANUP(job_budget_free)
	struct job_budget budget = job_budget_sum(&attribution, processes, &workers, &memory);
	CLEANUP(code_profile_free)
	struct code_profile code =
		code_profile_build(&attribution, processes, &memory, &budget, libraries);
	CLEANUP(file_table_free) struct file_table files;
	struct fingerprint *fingerprint = fingerprint_new();

	file_table_init(&files, profile);
	file_table_add_callers(&files, &code.tree);
	if (details)
		details->timelines = task_timelines_build(&attribution, processes, files.programs,
							  &memory, &budget);

	bool has_work = describe_sections(processes, &files, &attribution, &addresses, &budget,
					  &code, fingerprint);

	CLEANUP(wait_graph_free)
	struct wait_graph waits = wait_graph_build(&code, &attribution, processes, files.programs);

	describe_waits(&waits, files.programs, fingerprint);
	gaps_withhold(profile, has_work, fingerprint);
	/* The rules read the rounded figures, so that a finding agrees with what is printed. */
	schema_normalize(fingerprint_schema(), fingerprint);

	struct fingerprint_finding_list of_files = {0};

	if (has_work)
		of_files = findings_of_files(&files, processes, undisturbed_s(fingerprint));

	struct diagnosis job = {fingerprint, profile, processes, &attribution, &budget, &addresses,
				&memory,     &code,   &files,	 &waits,       {0}};

	sample_scales_find(&job);
	describe_findings(&job, of_files, has_work, &fingerprint->findings);
	findings_revise_bound(fingerprint);
	describe_health(profile, fingerprint);
	reasons_drop_stale(&fingerprint->unavailable, fingerprint_schema(), fingerprint);
	fingerprint_explain_rest(fingerprint, profile_absence(profile, "probes")
						      ?: "the recording has no data for it");
	if (details) {
		details->code = code;
		code = (struct code_profile){0};
	}
	return fingerprint;
}

void analysis_details_free(struct analysis_details *details)
{
	task_timelines_free(&details->timelines);
	code_profile_free(&details->code);
}

struct fingerprint *analysis_fingerprint(const struct profile *profile,
					 const struct libraries *libraries)
{
	return analysis_with_details(profile, libraries, NULL);
}

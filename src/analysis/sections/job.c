#include "analysis/sections/job.h"

#include "base/text.h"
#include "base/text_index.h"

/* Returns how many of those nodes have no profile from any step. */
static double list_missing_nodes(const struct profile *profile, text_list *nodes)
{
	const struct words *missing = profile_words(profile, "missing_nodes");
	AUTO_TEXT_INDEX struct text_index present = {0};
	double count = 0;

	if (!missing)
		return 0;
	schema_start_list(nodes);
	array_each (part, &profile->parts)
		if (part->node_name)
			text_index_add(&present, part->node_name);
	words_each (node, missing) {
		text_list_add(nodes, node);
		count += !text_index_has(&present, node);
	}
	return count;
}

static const char *what_was_recorded(const struct profile *profile)
{
	if (profile->parts.count)
		return "merged";
	if (profile_has_script(profile))
		return "script";
	return profile_number(profile, "tasks") > 0 ? "node" : "command";
}

/* Only a recording of the batch script spans the whole allocation. Others cover their own nodes. */
static struct fingerprint_request request_of(const struct profile *profile)
{
	bool is_whole = profile_has_script(profile);
	double own_nodes = profile_text(profile, "scheduler") ? profile->last_node + 1.0 : NAN;

	return (struct fingerprint_request){
		.nodes = is_whole ? profile_number(profile, "job_nodes") : own_nodes,
		.cpus = either(is_whole ? profile_number(profile, "job_cpus") : NAN,
			       profile_number(profile, "requested_cpus")),
		.gpus = profile_number(profile, "requested_gpus"),
		.memory_bytes = profile_number(profile, "requested_bytes"),
		.time_limit_s = profile_number(profile, "time_limit_s"),
	};
}

const struct fingerprint_job *describe_job(const struct profile *profile, struct fingerprint *out)
{
	struct fingerprint_job *job = &out->job;
	bool has_steps =
		fmax(profile_number(profile, "tasks"), profile_number(profile, "steps")) > 0;
	const char *unknown = profile_text(profile, "scheduler")
				      ? "the scheduler did not report it"
				      : "the command ran outside a batch job";

	text_set(&job->source, profile_text(profile, "scheduler"));
	text_set(&job->id, profile_text(profile, "job_id"));
	text_set(&job->array_id, profile_text(profile, "array_id"));
	job->attempt = job->id ? fmax(profile_number(profile, "restarts"), 0) : NAN;
	text_set(&job->step, profile_text(profile, "step"));
	text_set(&job->user, profile_text(profile, "user"));
	text_set(&job->partition, profile_text(profile, "partition"));
	text_set(&job->name, profile_text(profile, "name") ?: profile_text(profile, "job_name"));
	text_set(&job->recorded, what_was_recorded(profile));
	job->is_nested = flag_of(profile_number(profile, "nested") > 0);
	job->lacks_script = flag_of(!profile_has_script(profile) && has_steps &&
				    profile_number(profile, "is_scripted") > 0);
	job->nodes =
		fmax(profile_number(profile, "step_nodes"),
		     profile->last_node + 1 + list_missing_nodes(profile, &job->missing_nodes));
	job->tasks = profile_number(profile, "step_tasks");
	if (profile_number(profile, "running_at") > 0)
		job->state = JOB_RUNNING;
	out->request = request_of(profile);
	fingerprint_explain(out, job.missing_nodes, "only a merged profile has it");
	fingerprint_explain(
		out, job.state,
		"only an imported job has it, a running one, or one that ran out of memory");
	fingerprint_explain(out, job.array_id, "the job is no task of an array");
	fingerprint_explain(out, job.name_prefix, "only an imported job has it");
	fingerprint_explain(out, job, unknown);
	fingerprint_explain(out, request, unknown);
	return job;
}

/* The recording's place in a batch job, and what that asked for. */
#include "analysis/study.h"

#define NUMBER(fact) profile_number(profile, fact)

static const struct {
	const char *key, *fact;
} texts[] = {{"job.source", "scheduler"},
	     {"job.id", "job_id"},
	     {"job.step", "step"},
	     {"job.user", "user"},
	     {"job.partition", "partition"}};

static double describe_missing(const struct profile *profile, json_t *fingerprint)
{
	const struct words *missing = profile_words(profile, "missing_nodes");
	AUTO_JSON json_t *present = json_object();
	double wholly_missing = 0;

	if (!missing)
		return 0;
	legacy_set(fingerprint, "job.missing_nodes", json_array());
	array_each (part, &profile->parts)
		json_object_set_new_nocheck(present, part->node_name, json_true());
	words_each (node, missing) {
		json_array_append_new(json_at(fingerprint, "job.missing_nodes"), json_text(node));
		wholly_missing += !json_object_get(present, node);
	}
	return wholly_missing;
}

void describe_job(struct study *study)
{
	const struct profile *profile = study->profile;
	json_t *fingerprint = study->fingerprint;
	bool is_merged = profile->parts.count, is_whole = profile_has_script(profile);
	double nodes = fmax(NUMBER("step_nodes"),
			    profile->last_node + 1 + describe_missing(profile, fingerprint));
	const char *unknown = profile_text(profile, "scheduler")
				      ? "the scheduler did not tell it"
				      : "the command ran outside a batch job";

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		legacy_set(fingerprint, texts[i].key,
			   json_text(profile_text(profile, texts[i].fact)));
	legacy_set(fingerprint, "job.name",
		   json_text(profile_text(profile, "name") ?: profile_text(profile, "job_name")));
	legacy_set(fingerprint, "job.recorded",
		   json_string(is_merged	     ? "merged"
			       : is_whole	     ? "script"
			       : NUMBER("tasks") > 0 ? "node"
						     : "command"));
	legacy_set(fingerprint, "job.is_nested", json_boolean(NUMBER("nested") > 0));
	legacy_set(fingerprint, "job.lacks_script",
		   json_boolean(!is_whole && fmax(NUMBER("tasks"), NUMBER("steps")) > 0 &&
				NUMBER("is_scripted") > 0));
	legacy_set(fingerprint, "job.nodes", json_count(nodes));
	legacy_set(fingerprint, "job.tasks", json_count(NUMBER("step_tasks")));
	legacy_set(fingerprint, "request.nodes",
		   json_count(is_whole				   ? NUMBER("job_nodes")
			      : profile_text(profile, "scheduler") ? profile->last_node + 1
								   : NAN));
	legacy_set(
		fingerprint, "request.cpus",
		json_count(either(is_whole ? NUMBER("job_cpus") : NAN, NUMBER("requested_cpus"))));
	legacy_set(fingerprint, "request.gpus", json_count(NUMBER("requested_gpus")));
	legacy_set(fingerprint, "request.memory_bytes", json_count(NUMBER("requested_bytes")));
	legacy_set(fingerprint, "request.time_limit_s", json_figure(NUMBER("time_limit_s")));
	legacy_explain(fingerprint, "job.missing_nodes", "only a merged profile can tell");
	legacy_explain(fingerprint, "job", unknown);
	legacy_explain(fingerprint, "request", unknown);
}

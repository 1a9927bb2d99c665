#include "formats/import/accounting_record.h"

#include <string.h>

struct accounting_record accounting_record_new(const char *source)
{
	struct accounting_record run = {.source = source, .state = JOB_STATE_COUNT};

	run.wall_s = run.exit_code = run.nodes = run.tasks = NAN;
	run.user_s = run.system_s = run.cores_busy = NAN;
	run.peak_bytes = run.task_peak_bytes = run.node_peak_bytes = NAN;
	run.read_bytes = run.write_bytes = NAN;
	run.requested_cpus = run.requested_gpus = run.requested_bytes = run.time_limit_s = NAN;
	return run;
}

void accounting_record_free(struct accounting_record *run)
{
	free(run->id);
	free(run->name);
	free(run->name_prefix);
	free(run->user);
	free(run->partition);
	free(run->cpu_model);
}

/* Takes over the value. `key` has one dot at most. */
static void put(json_t *root, const char *key, json_t *value)
{
	size_t length = strcspn(key, ".");
	json_t *parent = key[length] ? json_object_getn(root, key, length) : root;

	if (!parent)
		json_object_setn_new_nocheck(root, key, length, parent = json_object());
	json_object_set_new_nocheck(parent, key[length] ? key + length + 1 : key, value);
}

/* One reason for a whole section keeps a long list small. */
static json_t *reasons_for_nulls(json_t *root)
{
	AUTO_JSON json_t *reason = json_string("not in the accounts");
	json_t *reasons = json_object(), *value, *member;
	const char *key, *inner_key;

	json_object_foreach (root, key, value) {
		bool has_null = json_is_null(value);

		json_object_foreach (value, inner_key, member)
			has_null |= json_is_null(member);
		if (has_null)
			json_object_set_nocheck(reasons, key, reason);
	}
	put(reasons, "bound", json_string("the accounts do not divide the time"));
	return reasons;
}

json_t *accounting_record_to_json(const struct accounting_record *run)
{
	json_t *root = alloc_checked(json_object());
	bool has_state = run->state != JOB_STATE_COUNT;
	bool has_peak = !isnan(run->node_peak_bytes) || !isnan(run->task_peak_bytes);

	put(root, "schema", json_integer(FINGERPRINT_SCHEMA));
	put(root, "job.source", json_text(run->source));
	put(root, "job.id", json_text(run->id));
	put(root, "job.name", json_text(run->name));
	put(root, "job.user", json_text(run->user));
	put(root, "job.partition", json_text(run->partition));
	put(root, "job.state", json_text(has_state ? job_state_names[run->state] : NULL));
	put(root, "job.nodes", json_count(run->nodes));
	put(root, "job.tasks", json_count(run->tasks));
	if (run->is_script_only)
		put(root, "job.step", json_text("batch"));
	if (run->name_prefix && !run->name)
		put(root, "job.name_prefix", json_text(run->name_prefix));
	put(root, "complete", has_state ? json_boolean(run->state != JOB_RUNNING) : json_null());
	put(root, "bound", json_null());
	put(root, "budget", json_null());
	put(root, "exit_code", json_count(run->exit_code));
	put(root, "wall_s", json_figure(run->wall_s));
	put(root, "cpu.user_s", json_figure(run->user_s));
	put(root, "cpu.system_s", json_figure(run->system_s));
	put(root, "cpu.cores_busy", json_figure(run->cores_busy));
	put(root, "memory.peak_bytes", json_count(run->peak_bytes));
	put(root, "memory.task_peak_bytes", json_count(run->task_peak_bytes));
	put(root, "memory.node_peak_bytes", json_count(run->node_peak_bytes));
	put(root, "memory.peak_is_lower_bound",
	    has_peak ? json_boolean(run->peak_is_lower_bound) : json_null());
	if (run->peak_is_upper_bound && run->node_peak_bytes > 0)
		put(root, "memory.peak_is_upper_bound", json_true());
	put(root, "block_io.read_bytes", json_count(run->read_bytes));
	put(root, "block_io.write_bytes", json_count(run->write_bytes));
	put(root, "request.cpus", json_count(run->requested_cpus));
	put(root, "request.gpus", json_count(run->requested_gpus));
	put(root, "request.memory_bytes", json_count(run->requested_bytes));
	put(root, "request.time_limit_s", json_figure(run->time_limit_s));
	if (run->cpu_model)
		put(root, "machine.cpu_model", json_text(run->cpu_model));
	put(root, "unavailable", reasons_for_nulls(root));
	return root;
}

void accounting_records_free(struct accounting_records *records)
{
	array_each (run, &records->runs)
		accounting_record_free(run);
	array_free(&records->runs);
}

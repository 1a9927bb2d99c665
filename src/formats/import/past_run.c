#include "formats/import/past_run.h"

#include <stddef.h>
#include <string.h>

/* clang-format off */
#define FIGURE(key, member, make) {key, offsetof(struct past_figures, member), make}
/* clang-format on */

static const struct {
	const char *key;
	size_t offset;
	json_t *(*make)(double value);
} figures[] = {
	FIGURE("job.nodes", nodes, json_count),
	FIGURE("job.tasks", tasks, json_count),
	FIGURE("exit_code", exit_code, json_count),
	FIGURE("wall_s", wall_s, json_figure),
	FIGURE("cpu.user_s", user_s, json_figure),
	FIGURE("cpu.system_s", system_s, json_figure),
	FIGURE("cpu.cores_busy", cores_busy, json_figure),
	FIGURE("memory.peak_bytes", peak_bytes, json_count),
	FIGURE("memory.task_peak_bytes", task_peak_bytes, json_count),
	FIGURE("memory.node_peak_bytes", node_peak_bytes, json_count),
	FIGURE("block_io.read_bytes", read_bytes, json_count),
	FIGURE("block_io.write_bytes", write_bytes, json_count),
	FIGURE("request.cpus", requested_cpus, json_count),
	FIGURE("request.gpus", requested_gpus, json_count),
	FIGURE("request.memory_bytes", requested_bytes, json_count),
	FIGURE("request.time_limit_s", time_limit_s, json_figure),
};

struct past_run past_run_new(const char *source)
{
	struct past_run run = {.source = source, .state = JOB_STATE_COUNT};

	for (size_t i = 0; i < COUNT_OF(figures); i++)
		*(double *)((char *)&run.is + figures[i].offset) = NAN;
	return run;
}

void past_run_free(struct past_run *run)
{
	free(run->id);
	free(run->name);
	free(run->name_prefix);
	free(run->user);
	free(run->partition);
	free(run->cpu_model);
}

static void put(json_t *object, const char *key, json_t *value)
{
	const char *dot = strchr(key, '.');

	if (dot && !json_object_getn(object, key, dot - key))
		json_object_setn_new(object, key, dot - key, json_object());
	json_object_set_new(dot ? json_object_getn(object, key, dot - key) : object,
			    dot ? dot + 1 : key, value);
}

/* One reason for a whole section keeps a long history small. */
static json_t *reasons(const json_t *fingerprint)
{
	json_t *all = json_object(), *value, *member;
	const char *key, *inner;

	json_object_foreach ((json_t *)fingerprint, key, value) {
		bool has_null = json_is_null(value);

		json_object_foreach (value, inner, member)
			has_null |= json_is_null(member);
		if (has_null)
			json_object_set_new(all, key, json_string("not in the accounts"));
	}
	json_object_set_new(all, "bound", json_string("the accounts do not divide the time"));
	return all;
}

json_t *past_run_fingerprint(const struct past_run *run)
{
	json_t *fingerprint = alloc_checked(json_object());
	bool has_state = run->state != JOB_STATE_COUNT;

	put(fingerprint, "schema", json_integer(FINGERPRINT_SCHEMA));
	put(fingerprint, "job.source", json_text(run->source));
	put(fingerprint, "job.id", json_text(run->id));
	put(fingerprint, "job.name", json_text(run->name));
	put(fingerprint, "job.user", json_text(run->user));
	put(fingerprint, "job.partition", json_text(run->partition));
	put(fingerprint, "job.state", json_text(has_state ? job_state_names[run->state] : NULL));
	put(fingerprint, "complete",
	    has_state ? json_boolean(run->state != JOB_RUNNING) : json_null());
	put(fingerprint, "bound", json_null());
	put(fingerprint, "budget", json_null());
	for (size_t i = 0; i < COUNT_OF(figures); i++)
		put(fingerprint, figures[i].key,
		    figures[i].make(*(const double *)((const char *)&run->is + figures[i].offset)));
	put(fingerprint, "memory.peak_is_lower_bound",
	    isnan(run->is.node_peak_bytes) && isnan(run->is.task_peak_bytes)
		    ? json_null()
		    : json_boolean(run->peak_is_lower_bound));
	if (run->peak_is_upper_bound && run->is.node_peak_bytes > 0)
		put(fingerprint, "memory.peak_is_upper_bound", json_true());
	if (run->is_script_only)
		put(fingerprint, "job.step", json_text("batch"));
	if (run->name_prefix && !run->name)
		put(fingerprint, "job.name_prefix", json_text(run->name_prefix));
	if (run->cpu_model)
		put(fingerprint, "machine.cpu_model", json_text(run->cpu_model));
	put(fingerprint, "unavailable", reasons(fingerprint));
	return fingerprint;
}

void past_runs_free(struct past_runs *history)
{
	array_each (run, &history->runs)
		past_run_free(run);
	array_free(&history->runs);
}

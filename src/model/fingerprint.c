#include "model/fingerprint.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"
#include "model/fingerprint_keys.h"

const char *const part_names[PART_COUNT] = {
	[PART_COMPUTE] = "compute",
	[PART_MEMORY] = "memory",
	[PART_COMMUNICATION] = "communication",
	[PART_SYNCHRONIZATION] = "synchronization",
	[PART_IO] = "io",
	[PART_GPU] = "gpu",
	[PART_SYSTEM] = "system",
	[PART_CPU_WAIT] = "cpu_wait",
	[PART_IDLE] = "idle",
	[PART_UNKNOWN] = "unknown",
};

const char *const job_state_names[JOB_STATE_COUNT] = {
	[JOB_COMPLETED] = "completed", [JOB_FAILED] = "failed",
	[JOB_TIMED_OUT] = "timed-out", [JOB_OUT_OF_MEMORY] = "out-of-memory",
	[JOB_CANCELLED] = "cancelled", [JOB_RUNNING] = "running",
};

enum part part_named(const char *name)
{
	for (int part = 0; name && part < PART_COUNT; part++)
		if (!strcmp(name, part_names[part]))
			return part;
	return PART_COUNT;
}

enum job_state job_state_named(const char *name)
{
	for (int state = 0; name && state < JOB_STATE_COUNT; state++)
		if (!strcmp(name, job_state_names[state]))
			return state;
	return JOB_STATE_COUNT;
}

double fingerprint_cpu_s(const json_t *fingerprint)
{
	return either(fingerprint_number(fingerprint, "cpu.user_s") +
			      fingerprint_number(fingerprint, "cpu.system_s"),
		      fingerprint_number(fingerprint, "cpu.total_s"));
}

double fingerprint_seen_s(const json_t *fingerprint)
{
	double wall_s = fingerprint_number(fingerprint, "wall_s"), seen_s = 0;
	const json_t *timeline = fingerprint_get(fingerprint, "timeline");
	json_t *bin;
	size_t index;

	if (!timeline || !fingerprint_has_gap(fingerprint, NAME_LIST("cut-short")))
		return wall_s;
	json_array_foreach (timeline, index, bin)
		if (fingerprint_get(bin, "budget.unknown"))
			seen_s = fmax(seen_s, fingerprint_number(bin, "end_s"));
	return fmin(seen_s, wall_s);
}

double fingerprint_billed_cpu_s(const json_t *fingerprint)
{
	return either(fingerprint_cpu_s(fingerprint),
		      fingerprint_number(fingerprint, "cpu.cores_busy") *
			      fingerprint_number(fingerprint, "wall_s"));
}

const char *fingerprint_reason(const json_t *fingerprint, const char *key)
{
	const json_t *reasons = json_object_get(fingerprint, "unavailable");

	for (const char *end = key + strlen(key); end; end = memrchr(key, '.', end - key)) {
		const char *reason = json_string_value(json_object_getn(reasons, key, end - key));

		if (reason)
			return reason;
	}
	return NULL;
}

bool fingerprint_has_gap(const json_t *fingerprint, const char *const ids[])
{
	json_t *gap;
	size_t index;

	json_array_foreach (fingerprint_get(fingerprint, "gaps"), index, gap)
		if (text_is_in(fingerprint_text(gap, "id"), ids))
			return true;
	return false;
}

char *fingerprint_command(const json_t *fingerprint)
{
	char *line;
	json_t *word;
	size_t index, size;
	FILE *stream = alloc_checked(open_memstream(&line, &size));

	json_array_foreach (fingerprint_get(fingerprint, "command"), index, word) {
		const char *text = json_string_value(word) ?: "";
		AUTO_FREE char *quoted = text_shell_word(index ? text : basename(text));

		fprintf(stream, "%s%s", index ? " " : "", quoted);
	}
	if (!index)
		fputs(fingerprint_text(fingerprint, "job.name") ?: "", stream);
	fclose(stream);
	return line;
}

void fingerprint_set(json_t *fingerprint, const char *key, json_t *value)
{
	assert(schema_find(&fingerprint_schema, key));
	for (const char *dot; (dot = strchr(key, '.')); key = dot + 1)
		fingerprint = json_object_getn(fingerprint, key, dot - key);
	json_object_set_new(fingerprint, key, alloc_checked(value));
}

static bool is_outside_lists(const struct schema_key *key)
{
	return !strchr(key->path, '[');
}

static bool holds_keys(const struct schema_key *key)
{
	return key->type == KEY_SECTION || key->type == KEY_REASONS;
}

json_t *fingerprint_new(void)
{
	json_t *fingerprint = alloc_checked(json_object());

	for (size_t i = 0; i < fingerprint_schema.count; i++)
		if (is_outside_lists(&fingerprint_schema.keys[i]))
			fingerprint_set(fingerprint, fingerprint_schema.keys[i].path,
					holds_keys(&fingerprint_schema.keys[i]) ? json_object()
										: json_null());
	fingerprint_set(fingerprint, "schema", json_integer(FINGERPRINT_SCHEMA));
	return fingerprint;
}

static void make_null(json_t *fingerprint, const char *key)
{
	json_t *value = fingerprint_get(fingerprint, key), *member;
	json_t *reasons = json_object_get(fingerprint, "unavailable");
	const char *name;

	json_object_del(reasons, key);
	if (!json_is_object(value)) {
		fingerprint_set(fingerprint, key, json_null());
		return;
	}
	json_object_foreach (value, name, member) {
		AUTO_FREE char *inner = alloc_printf("%s.%s", key, name);

		make_null(fingerprint, inner);
	}
}

void fingerprint_withhold(json_t *fingerprint, const char *key, const char *reason)
{
	make_null(fingerprint, key);
	fingerprint_explain(fingerprint, key, reason);
}

static bool is_all_null(json_t *value)
{
	const char *name;
	json_t *member;

	json_object_foreach (value, name, member)
		if (!json_is_null(member) && !is_all_null(member))
			return false;
	return !value || json_is_object(value);
}

void fingerprint_explain(json_t *fingerprint, const char *key, const char *reason)
{
	json_t *value = fingerprint_get(fingerprint, key), *member;
	const char *name;

	assert(schema_find(&fingerprint_schema, key));
	if (!reason || fingerprint_reason(fingerprint, key))
		return;
	if (is_all_null(value)) {
		json_object_set_new(json_object_get(fingerprint, "unavailable"), key,
				    json_text(reason));
		return;
	}
	json_object_foreach (value, name, member) {
		AUTO_FREE char *inner = alloc_printf("%s.%s", key, name);

		fingerprint_explain(fingerprint, inner, reason);
	}
}

void fingerprint_explain_rest(json_t *fingerprint, const char *reason)
{
	for (size_t i = 0; i < fingerprint_schema.count; i++)
		if (!strpbrk(fingerprint_schema.keys[i].path, ".[") &&
		    fingerprint_schema.keys[i].type != KEY_REASONS)
			fingerprint_explain(fingerprint, fingerprint_schema.keys[i].path, reason);
}

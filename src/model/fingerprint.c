#include "model/fingerprint.h"

#include <string.h>

#include "base/text.h"
#include "model/job_names.h"
#include "model/schema/path.h"
#include "model/schema/writer.h"

#include "model/schema/define.h"

#include "model/fingerprint.def"

const char *const vector_width_names[VECTOR_WIDTH_COUNT] = {"64", "128", "256", "512", "scalable"};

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

struct fingerprint *fingerprint_new(void)
{
	struct fingerprint *fingerprint = alloc_zeroed(1, sizeof(*fingerprint));

	schema_init(fingerprint_schema(), fingerprint);
	fingerprint->schema = FINGERPRINT_SCHEMA;
	return fingerprint;
}

struct fingerprint *fingerprint_copy(const struct fingerprint *fingerprint)
{
	struct fingerprint *copy = alloc_zeroed(1, sizeof(*copy));

	schema_copy(fingerprint_schema(), copy, fingerprint);
	return copy;
}

void fingerprint_free(struct fingerprint **fingerprint)
{
	if (*fingerprint)
		schema_clear(fingerprint_schema(), *fingerprint);
	free(TAKE(*fingerprint));
}

json_t *fingerprint_to_json(const struct fingerprint *fingerprint)
{
	json_t *json = schema_to_json(fingerprint_schema(), fingerprint);

	/* Evidence omits null keys, but here null is an answer: the ranges may overlap. */
	for (size_t i = 0; i < fingerprint->findings.count; i++) {
		const struct fingerprint_finding *finding = &fingerprint->findings.items[i];
		json_t *row = json_array_get(json_object_get(json, "findings"), i);

		if (text_is_in(finding->id, NAME_LIST("overlapping-access")) &&
		    !finding->evidence.ranges_overlap.is_known)
			json_object_set_new(json_object_get(row, "evidence"), "ranges_overlap",
					    json_null());
	}
	return json;
}

double fingerprint_cpu_s(const struct fingerprint *fingerprint)
{
	return either(fingerprint->cpu.user_s + fingerprint->cpu.system_s,
		      fingerprint->cpu.total_s);
}

double fingerprint_billed_cpu_s(const struct fingerprint *fingerprint)
{
	return either(fingerprint_cpu_s(fingerprint),
		      fingerprint->cpu.cores_busy * fingerprint->wall_s);
}

double fingerprint_seen_s(const struct fingerprint *fingerprint)
{
	double seen_s = 0;

	if (!fingerprint->timeline.items ||
	    !fingerprint_has_gap(fingerprint, NAME_LIST("cut-short")))
		return fingerprint->wall_s;
	array_each (bin, &fingerprint->timeline)
		if (!isnan(bin->budget[PART_UNKNOWN]))
			seen_s = fmax(seen_s, bin->end_s);
	return fmin(seen_s, fingerprint->wall_s);
}

double fingerprint_application_s(const struct fingerprint *fingerprint)
{
	return fingerprint_seen_s(fingerprint) - fmax(fingerprint->runtime.startup_s, 0);
}

double fingerprint_part_s(const struct fingerprint *fingerprint, enum part part)
{
	double total_s = isnan(fingerprint->budget[part]) ? NAN : 0;

	array_each (bin, &fingerprint->timeline)
		total_s += fmax(bin->budget[part], 0) * (bin->end_s - bin->start_s);
	return total_s;
}

bool fingerprint_has_gap(const struct fingerprint *fingerprint, const char *const ids[])
{
	array_each (gap, &fingerprint->gaps)
		if (text_is_in(gap->id, ids))
			return true;
	return false;
}

const struct fingerprint_finding *fingerprint_find(const struct fingerprint *fingerprint,
						   const char *id)
{
	array_each (finding, &fingerprint->findings)
		if (!strcmp(finding->id ?: "", id))
			return finding;
	return NULL;
}

char *fingerprint_command_line(const text_list *command)
{
	char *line;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&line, &size));

	for (size_t i = 0; i < command->count; i++) {
		const char *word = command->items[i];
		AUTO_FREE char *quoted = text_shell_word(i ? word : basename(word));

		fprintf(stream, "%s%s", i ? " " : "", quoted);
	}
	fclose(stream);
	return line;
}

char *fingerprint_command(const struct fingerprint *fingerprint)
{
	if (!fingerprint->command.count)
		return alloc_string(fingerprint->job.name ?: "");

	text_list words = fingerprint->command;
	AUTO_FREE char **renamed = text_list_vector(&words);

	/* Unless the user chose one, a job's name is that of its script. */
	if (fingerprint->job.name && job_script_is_spooled(*renamed))
		*renamed = fingerprint->job.name;
	words.items = renamed;
	return fingerprint_command_line(&words);
}

/* A section with one key, such as `gpu`, has that key's offset and size. This gives the key. */
static char *innermost_path(size_t offset, size_t size)
{
	AUTO_FREE char *path = schema_path(fingerprint_schema(), offset, size);
	const struct schema_key *key = schema_find(fingerprint_schema(), path).key;

	if (key->type == SCHEMA_SECTION && key->shape == SCHEMA_SINGLE &&
	    key->section()->keys->size == size)
		return alloc_printf("%s.%s", path, key->section()->keys->name);
	return TAKE(path);
}

const char *fingerprint_reason_at(const struct fingerprint *fingerprint, size_t offset, size_t size)
{
	AUTO_FREE char *path = innermost_path(offset, size);

	return reasons_find(&fingerprint->unavailable, path);
}

void fingerprint_explain_at(struct fingerprint *fingerprint, size_t offset, size_t size,
			    const char *reason)
{
	AUTO_FREE char *path = schema_path(fingerprint_schema(), offset, size);

	reasons_explain(&fingerprint->unavailable, fingerprint_schema(), fingerprint, path, reason);
}

void fingerprint_explain_rows_at(struct fingerprint *fingerprint, size_t offset, size_t size,
				 const char *reason)
{
	AUTO_FREE char *path = innermost_path(offset, size);
	const struct schema *schema = schema_find(fingerprint_schema(), path).key->section();
	const schema_list *rows = (const schema_list *)((char *)fingerprint + offset);
	bool has_null = false;

	for (size_t i = 0; i < rows->count; i++)
		schema_each_key (key, schema)
			has_null |=
				schema_is_null(key, rows->items + i * schema->size + key->offset);
	if (has_null)
		array_push(&fingerprint->unavailable, {TAKE(path), alloc_string(reason)});
}

void fingerprint_withhold_at(struct fingerprint *fingerprint, size_t offset, size_t size,
			     const char *reason)
{
	AUTO_FREE char *path = schema_path(fingerprint_schema(), offset, size);

	reasons_withhold(&fingerprint->unavailable, fingerprint_schema(), fingerprint, path,
			 reason);
}

void fingerprint_explain_rest(struct fingerprint *fingerprint, const char *reason)
{
	schema_each_key (key, fingerprint_schema())
		if (key->shape != SCHEMA_MAP)
			reasons_explain(&fingerprint->unavailable, fingerprint_schema(),
					fingerprint, key->name, reason);
}

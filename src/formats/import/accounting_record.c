#include "formats/import/accounting_record.h"

#include <string.h>

#include "model/schema/path.h"
#include "model/schema/writer.h"

/* The keys that an import writes, in that order. */
static struct written_key {
	const char *path;
	bool is_omitted_if_null;
	struct schema_place place;
} written_keys[] = {
	{.path = "schema"},
	{.path = "job.source"},
	{.path = "job.id"},
	{.path = "job.name"},
	{.path = "job.user"},
	{.path = "job.partition"},
	{.path = "job.state"},
	{.path = "job.nodes"},
	{.path = "job.tasks"},
	{.path = "job.step", true},
	{.path = "job.name_prefix", true},
	{.path = "complete"},
	{.path = "bound"},
	{.path = "budget"},
	{.path = "exit_code"},
	{.path = "wall_s"},
	{.path = "cpu.user_s"},
	{.path = "cpu.system_s"},
	{.path = "cpu.cores_busy"},
	{.path = "memory.peak_bytes"},
	{.path = "memory.task_peak_bytes"},
	{.path = "memory.node_peak_bytes"},
	{.path = "memory.peak_is_lower_bound"},
	{.path = "memory.peak_is_upper_bound", true},
	{.path = "block_io.read_bytes"},
	{.path = "block_io.write_bytes"},
	{.path = "request.cpus"},
	{.path = "request.gpus"},
	{.path = "request.memory_bytes"},
	{.path = "request.time_limit_s"},
	{.path = "machine.cpu_model", true},
};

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

static double count_of(double value)
{
	return fabs(value) < 0x1p63 ? round(value) : NAN;
}

/* The fingerprint borrows the record's texts, so it must not be cleared. */
static void fill_fingerprint(struct fingerprint *out, const struct accounting_record *run)
{
	out->schema = FINGERPRINT_SCHEMA;
	out->job.source = (char *)run->source;
	out->job.id = run->id;
	out->job.name = run->name;
	out->job.name_prefix = run->name ? NULL : run->name_prefix;
	out->job.user = run->user;
	out->job.partition = run->partition;
	out->job.step = run->is_script_only ? (char *)"batch" : NULL;
	out->machine.cpu_model = run->cpu_model;
	out->job.state = run->state;
	out->job.nodes = count_of(run->nodes);
	out->job.tasks = count_of(run->tasks);
	if (run->state != JOB_STATE_COUNT)
		out->complete = flag_of(run->state != JOB_RUNNING);
	out->exit_code = count_of(run->exit_code);
	out->wall_s = figure_rounded(run->wall_s);
	out->cpu.user_s = figure_rounded(run->user_s);
	out->cpu.system_s = figure_rounded(run->system_s);
	out->cpu.cores_busy = figure_rounded(run->cores_busy);
	out->memory.peak_bytes = count_of(run->peak_bytes);
	out->memory.task_peak_bytes = count_of(run->task_peak_bytes);
	out->memory.node_peak_bytes = count_of(run->node_peak_bytes);
	if (!isnan(run->node_peak_bytes) || !isnan(run->task_peak_bytes))
		out->memory.peak_is_lower_bound = flag_of(run->peak_is_lower_bound);
	if (run->peak_is_upper_bound && run->node_peak_bytes > 0)
		out->memory.peak_is_upper_bound = flag_of(true);
	out->block_io.read_bytes = count_of(run->read_bytes);
	out->block_io.write_bytes = count_of(run->write_bytes);
	out->request.cpus = count_of(run->requested_cpus);
	out->request.gpus = count_of(run->requested_gpus);
	out->request.memory_bytes = count_of(run->requested_bytes);
	out->request.time_limit_s = figure_rounded(run->time_limit_s);
}

static void write_key(json_t *root, json_t *reasons, const struct written_key *key,
		      const struct fingerprint *fingerprint)
{
	const void *member = (const char *)fingerprint + key->place.offset;
	bool is_null = schema_is_null(key->place.key, member);
	size_t length = strcspn(key->path, ".");
	json_t *parent = key->path[length] ? json_object_getn(root, key->path, length) : root;

	if (is_null && key->is_omitted_if_null)
		return;
	if (!parent)
		json_object_setn_new(root, key->path, length, parent = json_object());
	json_object_set_new_nocheck(parent, key->place.key->name,
				    is_null ? json_null()
					    : schema_member_to_json(key->place.key, member));
	/* One reason for a whole section keeps a long list small. */
	if (is_null && !json_object_getn(reasons, key->path, length))
		json_object_setn_new(reasons, key->path, length,
				     json_string("not in the accounts"));
}

json_t *accounting_record_to_json(const struct accounting_record *run)
{
	/* Walking the table of keys for every run would dominate a large import. */
	static struct fingerprint blank;

	if (!written_keys->place.key) {
		schema_init(fingerprint_schema(), &blank);
		for (size_t i = 0; i < COUNT_OF(written_keys); i++)
			written_keys[i].place =
				schema_find(fingerprint_schema(), written_keys[i].path);
	}

	struct fingerprint fingerprint = blank;
	json_t *root = alloc_checked(json_object()), *reasons = json_object();

	fill_fingerprint(&fingerprint, run);
	for (size_t i = 0; i < COUNT_OF(written_keys); i++)
		write_key(root, reasons, &written_keys[i], &fingerprint);
	json_object_set_new(reasons, "bound", json_string("the accounts do not divide the time"));
	json_object_set_new(root, "unavailable", reasons);
	return root;
}

void accounting_records_free(struct accounting_records *records)
{
	array_each (run, &records->runs)
		accounting_record_free(run);
	array_free(&records->runs);
}

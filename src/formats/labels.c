#include "formats/labels.h"

#include <string.h>

#include "base/text.h"

static const char *const job_keys[] = {
	"bound",
	"budget",
	"wall_s",
	"complete",
	"mode",
	"level",
	"signal",
	"io",
	"cpu.user_s",
	"cpu.system_s",
	"cpu.cores_busy",
	"memory.peak_bytes",
	"mpi",
	"dropped",
	"job",
	"network.sent_bytes",
	"network.received_bytes",
};

static const struct {
	const char *key, *fact;
} job_facts[] = {
	{"process.exit.code", "exit_code"},
	{"whorl.trace_events", "trace_events"},
	{"whorl.dropped.trace_events", "lost_trace_events"},
	{"whorl.dropped.file_records", "lost_file_records"},
};

/* Stores index and search flat attributes only. The first value under a key stays. */
static void flatten(json_t *flat, const char *prefix, const char *name, json_t *value)
{
	AUTO_FREE char *key = alloc_printf("%s.%s", prefix, name);
	const char *inner_name;
	json_t *inner;

	json_object_foreach (value, inner_name, inner)
		flatten(flat, key, inner_name, inner);
	if (value && !json_object_get(flat, key))
		json_object_set(flat, key, value);
}

static json_t *ids_of(const json_t *rows)
{
	json_t *ids = json_array();

	for (size_t i = 0; i < json_array_size(rows); i++)
		json_array_append(ids, json_object_get(json_array_get(rows, i), "id"));
	return ids;
}

static json_t *texts_of(const struct words *words)
{
	json_t *texts = json_array();

	words_each (word, words)
		json_array_append_new(texts, json_text(word));
	return texts;
}

void label_job(struct attributes *list, const struct outline *outline)
{
	const json_t *fingerprint = outline->fingerprint;
	json_t *findings = json_at(fingerprint, "findings"), *finding;
	AUTO_JSON json_t *flat = json_object();
	size_t index;

	json_object_set(flat, "process.command_args", json_at(fingerprint, "command"));
	for (size_t i = 0; i < COUNT_OF(job_facts); i++)
		json_object_set_new(
			flat, job_facts[i].key,
			json_count(profile_number(outline->profile, job_facts[i].fact)));
	for (size_t i = 0; i < COUNT_OF(job_keys); i++)
		flatten(flat, "whorl", job_keys[i], json_at(fingerprint, job_keys[i]));
	json_object_set_new(flat, "whorl.gaps", ids_of(json_at(fingerprint, "gaps")));
	json_object_set_new(flat, "whorl.findings", ids_of(findings));
	/* Under a fixed name too, since a query cannot select by a pattern. */
	flatten(flat, "whorl", "top_finding", json_array_get(findings, 0));
	json_array_foreach (findings, index, finding)
		flatten(flat, "whorl.finding", json_text_at(finding, "id"), finding);
	attribute_text(list, SPAN_TYPE_KEY, "job");
	attributes_from(list, flat);
}

static void label_transfers(struct attributes *list, enum operation direction, uint64_t calls,
			    uint64_t bytes)
{
	bool reads = direction == OPERATION_READ;

	attribute_integer(list, reads ? "whorl.io.read_calls" : "whorl.io.write_calls", calls);
	attribute_integer(list, reads ? "whorl.io.read_bytes" : "whorl.io.write_bytes", bytes);
}

void label_process(struct attributes *list, const struct outline *outline,
		   const struct outline_process *process)
{
	const struct profile *profile = outline->profile;
	const struct profile_process *row = process->row, *forked = row;
	AUTO_JSON json_t *command =
		json_pack("{s:o}", "process.command_args", texts_of(&row->arguments));

	while (forked->origin == ORIGIN_EXEC && forked->parent)
		forked = &profile->processes.items[forked->parent - 1];
	attribute_text(list, SPAN_TYPE_KEY, "process");
	attribute_integer(list, "process.pid", row->pid);
	if (profile->parts.count)
		attribute_text(list, "whorl.node", profile_node_name(profile, row));
	if (forked->parent)
		attribute_integer(list, "process.parent_pid",
				  profile->processes.items[forked->parent - 1].pid);
	attribute_text(list, "process.executable.name", row->program);
	attributes_from(list, command);
	attribute_text(list, "whorl.process.part_of_runtime", row->runtime);
	if (row->container) {
		const struct profile_container *container =
			&profile->containers.items[row->container - 1];

		attribute_text(list, "container.runtime.name", container->runtime);
		attribute_text(list, "container.image.name", container->image);
		attribute_text(list, "container.id", container->engine_id);
	}
	attribute_seconds(list, "whorl.cpu_s", process->cpu_ns);
	if (file_table_absence(profile) || outline->files.gaps[row->id])
		return;
	for (int direction = 0; direction < DIRECTIONS; direction++)
		label_transfers(list, direction, process->calls[direction],
				process->bytes[direction]);
}

void label_file(struct attributes *list, const struct outline *outline,
		const struct outline_process *process, const struct outline_file *file,
		const struct usage *usage)
{
	static const char *const types[] = {[OUTLINE_OPENING] = "opening",
					    [OUTLINE_FILE] = "file",
					    [OUTLINE_FAILURE] = "failure"};
	const struct profile_mount *mount = outline->files.mounts[file->name];
	AUTO_FREE char *path = file_path(&outline->files, file->name);
	AUTO_FREE char *host_path = file_host_path(&outline->files, file->name);

	attribute_text(list, SPAN_TYPE_KEY, types[file->kind]);
	attribute_text(list, "file.path", path);
	if (!text_is_in(host_path, NAME_LIST(path)))
		attribute_text(list, "whorl.file.host_path", host_path);
	attribute_text(list, "whorl.file.system", mount ? mount->type : NULL);
	attribute_integer(list, "process.pid", process->row->pid);
	if (file->kind == OUTLINE_OPENING)
		attribute_integer(list, "thread.id", file->tid);
	attribute_seconds(list, "whorl.io.time_s",
			  usage_ns_from(usage, OPERATION_READ) + usage->fault_ns);
	if (file->error) {
		attribute_text(list, "error.type", errno_name(file->error));
		attribute_integer(list, "whorl.io.failed_calls",
				  usage_calls_from(usage, OPERATION_READ));
		return;
	}
	attribute_integer(list, "whorl.io.opens", usage_calls(usage, OPERATION_OPEN));
	for (int direction = 0; direction < DIRECTIONS; direction++)
		label_transfers(list, direction, usage_calls(usage, direction),
				usage->moved[direction].with[TRAIT_ANY].bytes);
	attribute_integer(list, "whorl.io.metadata_calls", usage_calls_from(usage, OPERATION_OPEN));
	if (usage->minor_faults + usage->major_faults)
		attribute_integer(list, "whorl.io.faults",
				  usage->minor_faults + usage->major_faults);
}

void label_call(struct attributes *list, struct outline *outline, const struct trace_call *call)
{
	attribute_quoted(list, SPAN_TYPE_KEY, "\"call\"");
	attribute_quoted(list, "file.path",
			 outline_quoted_path(outline, call->name, attributes_text_limit(list)));
	attribute_integer(list, "thread.id", call->tid);
	if (call->offset != NO_OFFSET)
		attribute_integer(list, "whorl.io.offset", call->offset);
	if (call->result < 0)
		attribute_text(list, "error.type", errno_name(-call->result));
	else if (call->operation < DIRECTIONS)
		attribute_integer(list, "whorl.io.bytes", call->result);
}

const char *errno_name(int number)
{
	return strerrorname_np(number) ?: "_OTHER";
}

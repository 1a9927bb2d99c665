#include "formats/span_attributes.h"

#include <string.h>

#include "base/text.h"
#include "model/schema/path.h"
#include "model/schema/writer.h"

/* The keys and sections of the fingerprint that the job's span has. */
#define JOB_KEYS                                                                                   \
	NAME_LIST("bound", "budget", "wall_s", "complete", "mode", "level", "signal", "io",        \
		  "cpu.user_s", "cpu.system_s", "cpu.cores_busy", "memory.peak_bytes", "mpi",      \
		  "dropped", "job", "network.sent_bytes", "network.received_bytes")

static const struct {
	const char *key, *fact;
} job_facts[] = {
	{"process.exit.code", "exit_code"},
	{"whorl.trace_events", "trace_events"},
	{"whorl.dropped.trace_events", "lost_trace_events"},
	{"whorl.dropped.file_records", "lost_file_records"},
};

/*
 * Trace stores index only flat attributes, so objects become dotted keys. The first value under a
 * key stays. Takes over `value`.
 */
static void flatten(json_t *flat, const char *prefix, const char *name, json_t *value)
{
	AUTO_FREE char *key = alloc_printf("%s.%s", prefix, name);
	const char *inner_name;
	json_t *inner;

	json_object_foreach (value, inner_name, inner)
		flatten(flat, key, inner_name, json_incref(inner));
	if (!json_object_get(flat, key))
		json_object_set(flat, key, value);
	json_decref(value);
}

static void add_totals(json_t *flat, const struct fingerprint *fingerprint)
{
	for (const char *const *key = JOB_KEYS; *key; key++) {
		struct schema_place place = schema_find(fingerprint_schema(), *key);

		flatten(flat, "whorl", *key,
			schema_member_to_json(place.key, (const char *)fingerprint + place.offset));
	}
}

static void add_findings(json_t *flat, const struct fingerprint *fingerprint)
{
	const struct schema *schema = fingerprint_finding_schema();
	json_t *gaps = json_array(), *findings = json_array();

	array_each (gap, &fingerprint->gaps)
		json_array_append_new(gaps, json_text(gap->id));
	array_each (finding, &fingerprint->findings)
		json_array_append_new(findings, json_text(finding->id));
	json_object_set_new(flat, "whorl.gaps", gaps);
	json_object_set_new(flat, "whorl.findings", findings);
	/* A query cannot select keys by a pattern, so the first also gets a fixed name. */
	if (fingerprint->findings.count)
		flatten(flat, "whorl", "top_finding",
			schema_to_json(schema, fingerprint->findings.items));
	array_each (finding, &fingerprint->findings)
		flatten(flat, "whorl.finding", finding->id, schema_to_json(schema, finding));
}

static json_t *texts_of(const struct words *words)
{
	json_t *texts = json_array();

	words_each (word, words)
		json_array_append_new(texts, json_text(word));
	return texts;
}

void add_job_attributes(struct attributes *list, const struct span_tree *tree)
{
	const struct fingerprint *fingerprint = tree->fingerprint;
	json_t *command = json_array();
	AUTO_JSON json_t *flat = json_pack("{s:o}", "process.command_args", command);

	array_each (word, &fingerprint->command)
		json_array_append_new(command, json_text(*word));
	for (size_t i = 0; i < COUNT_OF(job_facts); i++)
		json_object_set_new(flat, job_facts[i].key,
				    json_count(profile_number(tree->profile, job_facts[i].fact)));
	add_totals(flat, fingerprint);
	add_findings(flat, fingerprint);
	attribute_text(list, SPAN_TYPE_KEY, "job");
	attributes_from(list, flat);
}

static void add_transfers(struct attributes *list, enum operation direction, uint64_t calls,
			  uint64_t bytes)
{
	bool reads = direction == OPERATION_READ;

	attribute_integer(list, reads ? "whorl.io.read_calls" : "whorl.io.write_calls", calls);
	attribute_integer(list, reads ? "whorl.io.read_bytes" : "whorl.io.write_bytes", bytes);
}

void add_process_attributes(struct attributes *list, const struct span_tree *tree,
			    const struct process_span *process)
{
	const struct profile *profile = tree->profile;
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
	if (file_table_absence(profile) || tree->files.gaps[row->id])
		return;
	for (int direction = 0; direction < DIRECTIONS; direction++)
		add_transfers(list, direction, process->calls[direction],
			      process->bytes[direction]);
}

void add_file_attributes(struct attributes *list, const struct span_tree *tree,
			 const struct process_span *process, const struct file_span *file,
			 const struct usage *usage)
{
	static const char *const types[] = {[FILE_SPAN_OPEN] = "opening",
					    [FILE_SPAN_TOTAL] = "file",
					    [FILE_SPAN_FAILED] = "failure"};
	const struct profile_mount *mount = tree->files.mounts[file->name];
	AUTO_FREE char *path = file_path(&tree->files, file->name);
	AUTO_FREE char *host_path = file_host_path(&tree->files, file->name);

	attribute_text(list, SPAN_TYPE_KEY, types[file->kind]);
	attribute_text(list, "file.path", path);
	if (!text_is_in(host_path, NAME_LIST(path)))
		attribute_text(list, "whorl.file.host_path", host_path);
	attribute_text(list, "whorl.file.system", mount ? mount->type : NULL);
	attribute_integer(list, "process.pid", process->row->pid);
	if (file->kind == FILE_SPAN_OPEN)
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
		add_transfers(list, direction, usage_calls(usage, direction),
			      usage->moved[direction].with[PATTERN_ANY].bytes);
	attribute_integer(list, "whorl.io.metadata_calls", usage_calls_from(usage, OPERATION_OPEN));
	if (usage->minor_faults + usage->major_faults)
		attribute_integer(list, "whorl.io.faults",
				  usage->minor_faults + usage->major_faults);
}

void add_call_attributes(struct attributes *list, struct span_tree *tree,
			 const struct trace_call *call)
{
	attribute_quoted(list, SPAN_TYPE_KEY, "\"call\"");
	attribute_quoted(list, "file.path",
			 span_tree_quoted_path(tree, call->name, attributes_text_limit(list)));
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

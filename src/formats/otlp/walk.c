#include "formats/otlp/walk.h"

#include <string.h>

#include "base/hash.h"
#include "formats/span_attributes.h"
#include "model/names.h"

/*
 * The calls on a process's open files are interleaved. Each file's span is deferred until its first
 * call, so that both land in one trace. A process with more open files than this is written in
 * batches, and its calls are read again for each.
 */
#define BATCH_FILES 100000

enum id_kind {
	ID_JOB = FILE_SPAN_FAILED + 1,
	ID_PROCESS,
	ID_CALL,
};

struct pending_file {
	struct file_span file;
	struct span_node node;
	uint32_t packed_start, packed_size;
};

struct span_walk {
	struct span_tree *tree;
	struct span_writer *writer;
	const struct process_span *process;
	struct span_node *process_node;
	/* The batch holds the open files whose ids are above `after` and up to `through`. */
	int64_t after, through;
	ARRAY(struct pending_file) pending;
	byte_list packed_usages;
	int64_t calls_seen;
};

static uint64_t id_of(uint64_t seed, int kind, int64_t number)
{
	return hash_number(hash_number(seed, kind), number);
}

static struct span_node node_of_file(const struct span_walk *walk, const struct file_span *file)
{
	const struct file_table *files = &walk->tree->files;
	const char *text = file_name(files, file->name)->text;

	return (struct span_node){
		.id = id_of(walk->process_node->id, file->kind, file->id),
		.parent = walk->process_node,
		.name = *text				    ? text
			: file_is_folded(files, file->name) ? FOLDED_NAME
							    : "/",
		.time = file->time,
	};
}

static void write_file(struct span_walk *walk, struct span_node *node, const struct file_span *file,
		       const struct usage *usage)
{
	add_file_attributes(span_writer_begin(walk->writer, node), walk->tree, walk->process, file,
			    usage);
	span_writer_end(walk->writer, file->error ? strerror(file->error) : NULL);
}

static bool visit_file(const struct file_span *file, const struct usage *usage, void *context)
{
	struct span_walk *walk = context;
	struct span_node node = node_of_file(walk, file);

	write_file(walk, &node, file, usage);
	return !walk->writer->has_failed;
}

/* Stops at the failure spans, which come last: each failed call gets a span of its own instead. */
static bool defer_file(const struct file_span *file, const struct usage *usage, void *context)
{
	struct span_walk *walk = context;
	size_t start = walk->packed_usages.count;

	if (file->kind != FILE_SPAN_OPEN)
		return false;
	if (file->id <= walk->after)
		return true;
	usage_pack(usage, &walk->packed_usages);
	array_push(&walk->pending,
		   {*file, node_of_file(walk, file), start, walk->packed_usages.count - start});
	if (walk->pending.count == BATCH_FILES)
		walk->through = file->id;
	return walk->pending.count < BATCH_FILES;
}

static void write_pending(struct span_walk *walk, struct pending_file *pending)
{
	struct usage usage = {0};

	if (pending->node.first_trace)
		return;
	if (pending->packed_size)
		usage_unpack(&usage, walk->packed_usages.items + pending->packed_start,
			     pending->packed_size, NULL);
	write_file(walk, &pending->node, &pending->file, &usage);
}

static int compare_with_pending(const void *id, const void *pending)
{
	return ORDER(*(const int64_t *)id, ((const struct pending_file *)pending)->file.id);
}

static bool visit_call(const struct trace_call *call, void *context)
{
	struct span_walk *walk = context;

	walk->calls_seen++;
	if (call->open_file <= walk->after || call->open_file > walk->through)
		return true;

	struct pending_file *pending =
		walk->pending.items
			? bsearch(&call->open_file, walk->pending.items, walk->pending.count,
				  sizeof(*pending), compare_with_pending)
			: NULL;
	struct span_node *parent = pending ? &pending->node : walk->process_node;
	struct span_node node = {
		.id = id_of(walk->process_node->id, ID_CALL, walk->calls_seen),
		.parent = parent,
		.name = names_get(NAMES_OPERATION, call->operation),
		.time = span_time_of_call(call, parent->time),
	};

	if (pending)
		write_pending(walk, pending);
	add_call_attributes(span_writer_begin(walk->writer, &node), walk->tree, call);
	span_writer_end(walk->writer, call->result < 0 ? strerror(-call->result) : NULL);
	return !walk->writer->has_failed;
}

/* Calls that have no open file carry the id 0, and so belong to the first batch. */
static bool write_calls(struct span_walk *walk, struct error *error)
{
	for (walk->through = -1; walk->through != INT64_MAX && !walk->writer->has_failed;) {
		walk->after = walk->through;
		walk->through = INT64_MAX;
		walk->pending.count = walk->packed_usages.count = walk->calls_seen = 0;
		if (!span_tree_each_file(walk->tree, walk->process, defer_file, walk, error) ||
		    !trace_each_call(walk->tree->trace, walk->process->row->id, visit_call, walk,
				     error))
			return false;
		array_each (pending, &walk->pending)
			write_pending(walk, pending);
	}
	return true;
}

static void write_job(const struct span_tree *tree, struct span_writer *writer,
		      struct span_node *job)
{
	double code = profile_number(tree->profile, "exit_code");
	AUTO_FREE char *failure = code > 0 ? alloc_printf("exit code %.0f", code) : NULL;

	add_job_attributes(span_writer_begin(writer, job), tree);
	span_writer_end(writer, profile_text(tree->profile, "signal") ?: failure);
}

static void walk_free(struct span_walk *walk)
{
	array_free(&walk->pending);
	array_free(&walk->packed_usages);
}

bool otlp_walk(struct span_tree *tree, bool with_calls, struct span_writer *writer,
	       struct error *error)
{
	CLEANUP(walk_free) struct span_walk walk = {.tree = tree, .writer = writer};
	AUTO_FREE struct span_node *nodes = alloc_zeroed(tree->processes.count + 1, sizeof(*nodes));
	struct span_node *job = &nodes[0];

	*job = (struct span_node){
		.id = id_of(writer->job_id[0], ID_JOB, 0), .name = tree->name, .time = tree->time};
	write_job(tree, writer, job);
	/* These come before any file, so that the first trace shows the whole job. */
	array_each (process, &tree->processes) {
		const struct profile_process *row = process->row;

		nodes[row->id] = (struct span_node){.id = id_of(job->id, ID_PROCESS, row->id),
						    .parent = job,
						    .name = row->program,
						    .time = process->time};
		add_process_attributes(span_writer_begin(writer, &nodes[row->id]), tree, process);
		span_writer_end(writer, NULL);
	}
	array_each (process, &tree->processes) {
		walk.process = process;
		walk.process_node = &nodes[process->row->id];
		if (writer->has_failed)
			break;
		if (with_calls ? !write_calls(&walk, error)
			       : !span_tree_each_file(tree, process, visit_file, &walk, error))
			return false;
	}
	span_writer_flush(writer);
	return true;
}

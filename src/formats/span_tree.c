#include "formats/span_tree.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "formats/json_stream.h"

struct span_time span_time_clamp(struct span_time inner, struct span_time outer)
{
	int64_t start_ns = MIN(MAX(inner.start_ns, outer.start_ns), outer.end_ns);

	return (struct span_time){start_ns, MIN(MAX(inner.end_ns, start_ns), outer.end_ns)};
}

static void list_processes(struct span_tree *tree)
{
	const struct profile *profile = tree->profile;

	tree->time.end_ns = profile->wall_ns;
	array_each (row, &profile->processes)
		tree->time.end_ns = MAX(tree->time.end_ns, MAX(row->start_ns, row->end_ns));
	array_each (row, &profile->processes) {
		struct span_time time = {row->start_ns,
					 row->end_ns == STILL_RUNNING ? INT64_MAX : row->end_ns};

		array_push(&tree->processes,
			   {.row = row, .time = span_time_clamp(time, tree->time)});
	}
}

static void add_threads(struct span_tree *tree, struct process_span *processes)
{
	array_each (thread, &tree->profile->threads) {
		struct process_span *process = &processes[thread->process - 1];

		process->cpu_ns += thread->counters[COUNTER_CPU_NS];
		for (int direction = 0; direction < DIRECTIONS; direction++) {
			process->calls[direction] +=
				thread->counters[COUNTER_OPERATION + direction];
			process->bytes[direction] +=
				thread->counters[COUNTER_READ_BYTES + direction];
		}
	}
}

static void chain_uses(struct span_tree *tree, struct process_span *processes)
{
	const struct profile *profile = tree->profile;

	tree->next_uses = alloc_zeroed(profile->uses.count + 1, sizeof(size_t));
	for (size_t id = profile->uses.count; id; id--) {
		size_t *first = &processes[profile->uses.items[id - 1].process - 1].first_use;

		tree->next_uses[id] = *first;
		*first = id;
	}
}

struct span_tree *span_tree_open(const char *path, const struct libraries *libraries,
				 struct error *error)
{
	struct trace *trace = trace_open(path, true, error);

	if (!trace)
		return NULL;

	struct span_tree *tree = alloc_zeroed(1, sizeof(*tree));
	const struct profile *profile = trace_profile(trace);

	tree->trace = trace;
	tree->profile = profile;
	tree->fingerprint = analysis_with_details(profile, libraries, &tree->details);
	tree->is_traced = !file_table_absence(profile) &&
			  !profile_absence(profile, "call-starts") &&
			  text_is_in(profile_text(profile, "level"), NAME_LIST("trace"));
	tree->name = basename(profile_text(profile, "command") ?: "");
	tree->started_ns = profile_started_ns(profile);
	file_table_init(&tree->files, profile);
	list_processes(tree);
	add_threads(tree, tree->processes.items);
	chain_uses(tree, tree->processes.items);
	return tree;
}

void span_tree_close(struct span_tree **address)
{
	struct span_tree *tree = TAKE(*address);

	if (!tree)
		return;
	for (size_t i = 0; i < PATH_CACHE_SLOTS; i++)
		free(tree->paths[i].quoted);
	free(tree->next_uses);
	array_free(&tree->processes);
	fingerprint_free(&tree->fingerprint);
	analysis_details_free(&tree->details);
	file_table_free(&tree->files);
	trace_close(&tree->trace);
	free(tree);
}

struct file_visitor {
	const struct process_span *process;
	bool (*visit)(const struct file_span *file, const struct usage *usage, void *context);
	void *context;
	bool continues;
};

static bool visit_file(struct file_visitor *visitor, struct file_span file,
		       const struct usage *usage)
{
	file.time = span_time_clamp((struct span_time){usage->time.from, usage->time.to},
				    visitor->process->time);
	visitor->continues = visitor->visit(&file, usage, visitor->context);
	return visitor->continues;
}

static bool visit_open_file(const struct trace_open_file *opening, void *visitor)
{
	return visit_file(visitor,
			  (struct file_span){.kind = FILE_SPAN_OPEN,
					     .id = opening->id,
					     .name = opening->name,
					     .tid = opening->tid},
			  &opening->usage);
}

bool span_tree_each_file(struct span_tree *tree, const struct process_span *process,
			 bool (*visit)(const struct file_span *file, const struct usage *usage,
				       void *context),
			 void *context, struct error *error)
{
	struct file_visitor visitor = {process, visit, context, true};

	if (tree->is_traced &&
	    !trace_each_open_file(tree->trace, process->row->id, visit_open_file, &visitor, error))
		return false;
	for (size_t id = process->first_use; id && visitor.continues; id = tree->next_uses[id]) {
		const struct profile_use *use = &tree->profile->uses.items[id - 1];
		struct file_span file = {.kind = use->error ? FILE_SPAN_FAILED : FILE_SPAN_TOTAL,
					 .error = use->error,
					 .id = id,
					 .name = use->name};
		struct usage usage;

		if (tree->is_traced && !use->error)
			continue;
		profile_use_usage(tree->profile, use, &usage);
		visit_file(&visitor, file, &usage);
	}
	return true;
}

const char *span_tree_quoted_path(struct span_tree *tree, int64_t name, size_t limit)
{
	__auto_type slot = &tree->paths[name % PATH_CACHE_SLOTS];

	if (slot->name != name || slot->limit != limit) {
		AUTO_FREE char *path = file_path(&tree->files, name);

		free(slot->quoted);
		slot->name = name;
		slot->limit = limit;
		slot->quoted = quoted_text(path, limit);
	}
	return slot->quoted;
}

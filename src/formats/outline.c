#include "formats/outline.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "formats/json_stream.h"

struct stretch stretch_within(struct stretch inner, struct stretch outer)
{
	int64_t start_ns = MIN(MAX(inner.start_ns, outer.start_ns), outer.end_ns);

	return (struct stretch){start_ns, MIN(MAX(inner.end_ns, start_ns), outer.end_ns)};
}

static void list_processes(struct outline *outline)
{
	const struct profile *profile = outline->profile;

	outline->time.end_ns = profile->wall_ns;
	array_each (row, &profile->processes)
		outline->time.end_ns = MAX(outline->time.end_ns, MAX(row->start_ns, row->end_ns));
	array_each (row, &profile->processes) {
		struct stretch time = {row->start_ns,
				       row->end_ns == STILL_RUNNING ? INT64_MAX : row->end_ns};

		array_push(&outline->processes,
			   {.row = row, .time = stretch_within(time, outline->time)});
	}
}

static void add_threads(struct outline *outline, struct outline_process *processes)
{
	array_each (thread, &outline->profile->threads) {
		struct outline_process *process = &processes[thread->process - 1];

		process->cpu_ns += thread->counters[COUNTER_CPU_NS];
		for (int direction = 0; direction < DIRECTIONS; direction++) {
			process->calls[direction] +=
				thread->counters[COUNTER_OPERATION + direction];
			process->bytes[direction] +=
				thread->counters[COUNTER_READ_BYTES + direction];
		}
	}
}

static void chain_uses(struct outline *outline, struct outline_process *processes)
{
	const struct profile *profile = outline->profile;

	outline->next_uses = alloc_zeroed(profile->uses.count + 1, sizeof(size_t));
	for (size_t id = profile->uses.count; id; id--) {
		size_t *first = &processes[profile->uses.items[id - 1].process - 1].first_use;

		outline->next_uses[id] = *first;
		*first = id;
	}
}

struct outline *outline_open(const char *path, const struct libraries *libraries,
			     struct error *error)
{
	struct trace *trace = trace_open(path, true, error);

	if (!trace)
		return NULL;

	struct outline *outline = alloc_zeroed(1, sizeof(*outline));
	const struct profile *profile = trace_profile(trace);

	outline->trace = trace;
	outline->profile = profile;
	outline->fingerprint = analysis_fingerprint(profile, libraries);
	outline->is_traced = !file_table_absence(profile) &&
			     !profile_absence(profile, "call-starts") &&
			     text_is_in(profile_text(profile, "level"), NAME_LIST("trace"));
	outline->name = basename(profile_text(profile, "command") ?: "");
	outline->started_ns = profile_started_ns(profile);
	file_table_init(&outline->files, profile);
	list_processes(outline);
	add_threads(outline, outline->processes.items);
	chain_uses(outline, outline->processes.items);
	return outline;
}

void outline_close(struct outline **address)
{
	struct outline *outline = TAKE(*address);

	if (!outline)
		return;
	for (size_t i = 0; i < REMEMBERED_PATHS; i++)
		free(outline->paths[i].quoted);
	free(outline->next_uses);
	array_free(&outline->processes);
	fingerprint_free(&outline->fingerprint);
	file_table_free(&outline->files);
	trace_close(&outline->trace);
	free(outline);
}

struct file_visitor {
	const struct outline_process *process;
	bool (*visit)(const struct outline_file *file, const struct usage *usage, void *context);
	void *context;
	bool goes_on;
};

static bool visit_file(struct file_visitor *visitor, struct outline_file file,
		       const struct usage *usage)
{
	file.time = stretch_within((struct stretch){usage->time.from, usage->time.to},
				   visitor->process->time);
	visitor->goes_on = visitor->visit(&file, usage, visitor->context);
	return visitor->goes_on;
}

static bool visit_opening(const struct trace_opening *opening, void *visitor)
{
	return visit_file(visitor,
			  (struct outline_file){.kind = OUTLINE_OPENING,
						.id = opening->id,
						.name = opening->name,
						.tid = opening->tid},
			  &opening->usage);
}

bool outline_each_file(struct outline *outline, const struct outline_process *process,
		       bool (*visit)(const struct outline_file *file, const struct usage *usage,
				     void *context),
		       void *context, struct error *error)
{
	struct file_visitor visitor = {process, visit, context, true};

	if (outline->is_traced &&
	    !trace_each_opening(outline->trace, process->row->id, visit_opening, &visitor, error))
		return false;
	for (size_t id = process->first_use; id && visitor.goes_on; id = outline->next_uses[id]) {
		const struct profile_use *use = &outline->profile->uses.items[id - 1];
		struct outline_file file = {.kind = use->error ? OUTLINE_FAILURE : OUTLINE_FILE,
					    .error = use->error,
					    .id = id,
					    .name = use->name};
		struct usage usage;

		if (outline->is_traced && !use->error)
			continue;
		profile_use_usage(outline->profile, use, &usage);
		visit_file(&visitor, file, &usage);
	}
	return true;
}

const char *outline_quoted_path(struct outline *outline, int64_t name, size_t limit)
{
	__auto_type slot = &outline->paths[name % REMEMBERED_PATHS];

	if (slot->name != name || slot->limit != limit) {
		AUTO_FREE char *path = file_path(&outline->files, name);

		free(slot->quoted);
		slot->name = name;
		slot->limit = limit;
		slot->quoted = quoted_text(path, limit);
	}
	return slot->quoted;
}

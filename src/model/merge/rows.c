#include "model/merge/rows.h"

#include <string.h>
#include <sys/param.h>

#include "base/hash.h"
#include "model/call_tree_writer.h"
#include "model/merge/thinning.h"

#define CHUNK_BYTES 65536
/* Rows reach the file in the order of its key, which is far quicker, in batches of this many. */
#define MAX_HELD_TIMES 1000000

struct known {
	uint64_t hash;
	int64_t id;
};

struct copying {
	struct merged_rows *rows;
	const struct profile *profile;
	const struct merge_input *input;
	int32_t *objects, *stacks; /* the new ids */
	const struct input_paths *paths;
	int64_t process, last_open_file;
	struct trace_chunk chunk;
};

void rows_init(struct merged_rows *rows, struct profile_writer *writer, int64_t bin_ns,
	       int64_t wall_ns)
{
	*rows = (struct merged_rows){.writer = writer,
				     .bin_ns = bin_ns,
				     .wall_ns = wall_ns,
				     .objects = MAP_OF(struct known, hash),
				     .stacks = MAP_OF(struct known, hash)};
	merged_paths_init(&rows->paths, writer);
}

/* The time is capped, since a profile that is still being written may have grown meanwhile. */
static int64_t merged_time(const struct copying *copying, int64_t time_ns)
{
	return time_ns < 0 ? time_ns
			   : MIN(time_ns + copying->input->offset_ns, copying->rows->wall_ns);
}

/* A bin is placed by its start, so that no merged bin gets more time than its length. */
int rows_bin(const struct merged_rows *rows, const struct merge_input *input,
	     const struct profile *profile, int bin)
{
	return MIN(bin * profile->bin_ns + input->offset_ns, rows->wall_ns) / rows->bin_ns;
}

static int64_t shifted(int64_t id, int64_t by)
{
	return id ? id + by : 0;
}

static void copy_tasks(const struct copying *copying)
{
	const struct merged_rows *rows = copying->rows;

	array_each (container, &copying->profile->containers) {
		struct profile_container row = *container;

		row.id += rows->containers;
		row.asked_ns = merged_time(copying, row.asked_ns);
		profile_put_container(rows->writer, &row);
	}
	array_each (process, &copying->profile->processes) {
		struct profile_process row = *process;

		row.id += rows->processes;
		row.parent = shifted(row.parent, rows->processes);
		row.container = shifted(row.container, rows->containers);
		row.start_ns = merged_time(copying, row.start_ns);
		row.end_ns = merged_time(copying, row.end_ns);
		profile_put_process(rows->writer, &row);
	}
	array_each (thread, &copying->profile->threads) {
		struct profile_thread row = *thread;

		row.id += rows->threads;
		row.process += rows->processes;
		row.start_ns = merged_time(copying, row.start_ns);
		row.end_ns = merged_time(copying, row.end_ns);
		profile_put_thread(rows->writer, &row);
	}
	array_each (waker, &copying->profile->wakers) {
		struct profile_waker row = *waker;

		row.key.thread += rows->threads;
		row.key.waker = shifted(row.key.waker, rows->threads);
		profile_add_waker(rows->writer, &row);
	}
	array_each (wait, &copying->profile->long_waits) {
		struct profile_long_wait row = *wait;

		row.thread += rows->threads;
		row.from_ns = merged_time(copying, row.from_ns);
		row.to_ns = merged_time(copying, row.to_ns);
		profile_put_long_wait(rows->writer, &row);
	}
}

/* Two builds at one path are two objects, since an offset means something else in each. */
static void copy_objects(const struct copying *copying)
{
	struct merged_rows *rows = copying->rows;

	array_each (object, &copying->profile->objects) {
		uint64_t hash =
			hash_name(hash_name(object->hides_mpi, object->path, strlen(object->path)),
				  object->build_id, strlen(object->build_id ?: ""));
		struct known *known = map_obtain(&rows->objects, &hash);
		struct profile_object row = *object;

		if (!known->id) {
			row.id = known->id = rows->objects.count;
			profile_put_object(rows->writer, &row);
		}
		copying->objects[object->id] = known->id;
	}
}

static int32_t obtain_stack(const struct copying *copying, const struct profile_frame *frames,
			    int depth)
{
	struct merged_rows *rows = copying->rows;
	uint64_t hash = 0;

	for (const struct profile_frame *frame = frames; frame < frames + depth; frame++)
		hash = hash_name(hash_number(hash, copying->objects[frame->object]), frame->symbol,
				 strlen(frame->symbol ?: ""));

	struct known *known = map_obtain(&rows->stacks, &hash);

	for (int i = 0; i < depth && !known->id; i++)
		profile_put_frame(rows->writer,
				  &(struct profile_frame){rows->stacks.count,
							  copying->objects[frames[i].object],
							  frames[i].symbol},
				  i);
	return known->id = known->id ?: (int64_t)rows->stacks.count;
}

static void copy_stacks(const struct copying *copying)
{
	const struct profile_frame *frames = copying->profile->frames.items;

	for (size_t first = 0, end = 0; first < copying->profile->frames.count; first = end) {
		while (end < copying->profile->frames.count &&
		       frames[end].stack == frames[first].stack)
			end++;
		copying->stacks[frames[first].stack] =
			obtain_stack(copying, frames + first, end - first);
	}
}

static int compare_times(const void *first, const void *second)
{
	const struct time_key *a = first, *b = second;

	return ORDER(a->bin, b->bin) ?: ORDER(a->thread, b->thread) ?: ORDER(a->state, b->state) ?: ORDER(a->call, b->call) ?: ORDER(a->stack, b->stack) ?: ORDER(a->work, b->work);
}

/* Adds up those from `first` on that have one key. */
static void combine_times(struct merged_rows *rows, size_t first)
{
	struct profile_time *times = rows->times.items;
	size_t kept = first;

	if (first == rows->times.count)
		return;
	qsort(times + first, rows->times.count - first, sizeof(*times), compare_times);
	for (size_t i = first + 1; i < rows->times.count; i++) {
		if (compare_times(&times[kept], &times[i])) {
			times[++kept] = times[i];
			continue;
		}
		times[kept].ns = MIN(times[kept].ns + times[i].ns, INT64_MAX / 4);
		times[kept].samples = MIN(times[kept].samples + times[i].samples, INT64_MAX / 4);
	}
	rows->times.count = kept + 1;
}

static void store_times(struct merged_rows *rows)
{
	combine_times(rows, 0);
	array_each (time, &rows->times)
		profile_add_time(rows->writer, time);
	rows->times.count = 0;
}

static void copy_times(const struct copying *copying)
{
	struct merged_rows *rows = copying->rows;
	size_t first = rows->times.count;

	array_each (time, &copying->profile->times) {
		struct time_key *key = &array_push(&rows->times, *time)->key;

		key->thread += rows->threads;
		key->stack = copying->stacks[key->stack];
		key->bin = rows_bin(rows, copying->input, copying->profile, key->bin);
	}
	combine_times(rows, first);
	if (rows->times.count >= MAX_HELD_TIMES)
		store_times(rows);
	array_each (address_sample, &copying->profile->address_samples) {
		struct profile_address_sample row = *address_sample;

		row.thread += rows->threads;
		row.stack = copying->stacks[row.stack];
		row.location = copying->input->keeps_call_tree
				       ? input_paths_location(copying->paths, row.location)
				       : 0;
		row.time_ns = merged_time(copying, row.time_ns);
		profile_put_address_sample(rows->writer, &row);
	}
}

/* Keeps a time in the merged bin that the rest of its own bin goes to. */
static int64_t time_within_bin(const struct copying *copying, int64_t time_ns)
{
	const struct merged_rows *rows = copying->rows;
	int bin = rows_bin(rows, copying->input, copying->profile,
			   time_ns / copying->profile->bin_ns);

	return MIN(merged_time(copying, time_ns), (bin + 1) * rows->bin_ns - 1);
}

/* Halves their number until their call paths fit too. */
static stack_sample_list choose_stack_samples(const struct copying *copying)
{
	const struct merge_input *input = copying->input;
	uint64_t random = hash_number(input->started_ns, copying->rows->threads);
	size_t nodes = copying->rows->paths.nodes.count;
	size_t room = input->max_nodes - MIN(nodes, input->max_nodes);
	stack_sample_list samples =
		thinning_choose(copying->profile, MAX(input->max_stack_samples, 1), random);

	while (samples.count > 1 &&
	       input_paths_count_new(copying->paths, samples.items, samples.count) > room) {
		size_t limit = samples.count / 2;

		array_free(&samples);
		samples = thinning_choose(copying->profile, limit, random);
	}
	return samples;
}

static void copy_call_tree(const struct copying *copying)
{
	struct merged_rows *rows = copying->rows;
	stack_sample_list samples = choose_stack_samples(copying);

	array_each (sample, &samples) {
		sample->thread += rows->threads;
		sample->stack = copying->stacks[sample->stack];
		sample->node = input_paths_node(copying->paths, sample->node);
		sample->path = shifted(sample->path, rows->names);
		sample->from_ns = time_within_bin(copying, sample->from_ns);
		sample->to_ns = time_within_bin(copying, sample->to_ns);
		profile_put_stack_sample(rows->writer, ++rows->stack_samples, sample);
	}
	array_free(&samples);
	array_each (position, &copying->profile->call_tree.positions) {
		struct profile_position row = *position;

		row.thread += rows->threads;
		row.node = input_paths_node(copying->paths, row.node);
		row.since_ns = merged_time(copying, row.since_ns);
		profile_put_position(rows->writer, &row);
	}
}

static void shift_usage_times(const struct copying *copying, struct usage *usage)
{
	struct span *spans[] = {&usage->time, &usage->times[OPERATION_READ],
				&usage->times[OPERATION_WRITE]};

	for (size_t i = 0; i < COUNT_OF(spans); i++)
		if (spans[i]->to)
			*spans[i] = (struct span){spans[i]->from + copying->input->offset_ns,
						  spans[i]->to + copying->input->offset_ns};
}

static void copy_files(const struct copying *copying)
{
	const struct merged_rows *rows = copying->rows;
	const struct profile *profile = copying->profile;
	struct usage usage;

	array_each (name, &profile->names) {
		struct profile_name row = *name;

		row.parent = shifted(row.parent, rows->names);
		row.renamed_from = shifted(row.renamed_from, rows->names);
		row.identity = row.identity && copying->input->kernel != SAME_KERNEL
				       ? hash_number(copying->input->kernel, row.identity) >> 1
				       : row.identity;
		profile_put_name(rows->writer, rows->names + 1 + (name - profile->names.items),
				 &row);
	}
	array_each (mount, &profile->mounts) {
		struct profile_mount row = *mount;

		row.name += rows->names;
		profile_put_mount(rows->writer, &row);
	}
	array_each (use, &profile->uses) {
		profile_use_usage(profile, use, &usage);
		shift_usage_times(copying, &usage);
		profile_add_use(rows->writer,
				&(struct profile_use){.name = use->name + rows->names,
						      .process = use->process + rows->processes,
						      .error = use->error},
				&usage);
	}
}

static void copy_links(const struct copying *copying)
{
	array_each (link, &copying->profile->links) {
		struct profile_link row = *link;

		row.process += copying->rows->processes;
		row.start_ns = merged_time(copying, row.start_ns);
		row.first_sent_ns = merged_time(copying, row.first_sent_ns);
		row.first_received_ns = merged_time(copying, row.first_received_ns);
		profile_put_link(copying->rows->writer, &row);
	}
}

static bool copy_open_file(const struct trace_open_file *open_file, void *context)
{
	struct copying *copying = context;
	struct trace_open_file row = *open_file;

	copying->last_open_file = MAX(copying->last_open_file, MIN(row.id, UINT32_MAX));
	row.process = copying->process;
	row.id += copying->rows->open_files;
	row.name += copying->rows->names;
	shift_usage_times(copying, &row.usage);
	profile_put_open_file(copying->rows->writer, &row);
	return true;
}

static bool copy_call(const struct trace_call *call, void *context)
{
	struct copying *copying = context;
	struct trace_call row = *call;
	struct error ignored;

	row.name += copying->rows->names;
	row.open_file = shifted(row.open_file, copying->rows->open_files);
	row.start_ns += copying->input->offset_ns;
	trace_chunk_add(&copying->chunk, &row);
	if (copying->chunk.bytes.count < CHUNK_BYTES)
		return true;
	profile_put_calls(copying->rows->writer, copying->process, &copying->chunk);
	return profile_commit(copying->rows->writer, 0, &ignored);
}

static bool copy_trace(struct copying *copying, struct trace *trace, struct error *error)
{
	bool is_sound = true;

	for (size_t id = 1; is_sound && id <= copying->profile->processes.count; id++) {
		copying->process = id + copying->rows->processes;
		is_sound = trace_each_open_file(trace, id, copy_open_file, copying, error) &&
			   trace_each_call(trace, id, copy_call, copying, error);
		profile_put_calls(copying->rows->writer, copying->process, &copying->chunk);
	}
	return is_sound;
}

void rows_copy_untraced(struct merged_rows *rows, const struct profile *profile,
			const struct merge_input *input)
{
	AUTO_FREE int32_t *stacks = alloc_zeroed(profile->stack_count + 1, sizeof(*stacks));
	AUTO_FREE int32_t *objects = alloc_zeroed(profile->objects.count + 1, sizeof(*objects));
	struct copying copying = {.rows = rows,
				  .profile = profile,
				  .input = input,
				  .objects = objects,
				  .stacks = stacks};

	copy_tasks(&copying);
	copy_objects(&copying);
	copy_stacks(&copying);

	CLEANUP(input_paths_close)
	struct input_paths paths = input_paths_open(&rows->paths, &profile->call_tree, objects);

	copying.paths = &paths;
	copy_times(&copying);
	if (input->keeps_call_tree)
		copy_call_tree(&copying);
	copy_files(&copying);
	copy_links(&copying);
}

bool rows_copy(struct merged_rows *rows, struct trace *trace, const struct merge_input *input,
	       struct error *error)
{
	const struct profile *profile = trace_profile(trace);
	struct copying copying = {.rows = rows, .profile = profile, .input = input};

	rows_copy_untraced(rows, profile, input);
	if (profile_number(profile, "trace_events") > 0 && !copy_trace(&copying, trace, error))
		return false;
	rows->containers += profile->containers.count;
	rows->processes += profile->processes.count;
	rows->threads += profile->threads.count;
	rows->names += profile->names.count;
	rows->open_files += copying.last_open_file;
	return profile_commit(rows->writer, 0, error);
}

void rows_finish(struct merged_rows *rows)
{
	store_times(rows);
	array_free(&rows->times);
	map_clear(&rows->objects);
	map_clear(&rows->stacks);
	merged_paths_free(&rows->paths);
}

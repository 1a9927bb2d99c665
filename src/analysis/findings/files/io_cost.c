#include "analysis/findings/files/io_cost.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/findings/files/concurrency.h"
#include "base/clock.h"
#include "base/text.h"

/* A few thousand calls may get no sample at all. Each took at least this long. */
#define LEAST_CALL_S 200e-9
#define LEAST_BYTE_S 20e-12

/* The summary names a file only if it has this share of the weight. */
#define PROMINENT_SHARE 0.2
#define NEGLIGIBLE_SHARE 0.01
#define PLACE_BYTES 32

#define WELL_SAMPLED_SHARE 0.2
#define TURN_TAKING_SHARE 0.75

/* One process's time in file calls in one bin: of all its threads, and of the busiest. */
struct file_time {
	double all_s, most_s;
};

struct io_cost io_cost_new(const struct file_table *table, const struct process_class *processes,
			   double application_s)
{
	const struct profile *profile = table->profile;

	return (struct io_cost){
		.table = table,
		.processes = processes,
		.application_s = application_s,
		.losses = alloc_zeroed(profile->processes.count + 1, sizeof(struct io_loss)),
		.directory_weights = alloc_zeroed(profile->names.count + 1, sizeof(double)),
	};
}

void io_cost_free(struct io_cost *cost)
{
	free(cost->losses);
	free(cost->directory_weights);
	free(cost->place);
	decompression_free(cost->decompression);
	array_free(&cost->samples);
}

static double least_s(const struct io_loss *loss)
{
	return loss->calls * LEAST_CALL_S;
}

static void loss_add(struct io_loss *sum, struct io_loss more)
{
	sum->calls += more.calls;
	sum->bytes += more.bytes;
	sum->lost_s += more.lost_s;
	span_widen(&sum->time, more.time);
}

/* The recorded span starts when the first call has returned. */
static struct span time_of(const struct io_cost *cost, const struct file_access *access)
{
	const struct usage *usage = &access->usage;
	struct span time = usage->time;
	double calls = usage_calls_from(usage, OPERATION_READ);

	if (!time.to || !calls || usage->fault_ns)
		return process_life(cost->table->profile, access->use->process);
	time.from -= (uint64_t)fmin(usage_ns_from(usage, OPERATION_READ) / calls + 1, time.from);
	return time;
}

void io_cost_add(struct io_cost *cost, struct file_access *access, struct io_loss entry)
{
	if (!(entry.calls > 0 || entry.bytes > 0 || entry.lost_s > 0))
		return;
	access->lost_s += entry.lost_s;
	entry.time = time_of(cost, access);
	if (cost->is_about_small_requests && !access->usage.direct_calls)
		entry.operations |= ONLY_SMALL_REQUESTS;
	file_callers_collect(&cost->table->callers, access->use, entry.operations, &cost->samples);
	loss_add(&cost->losses[access->use->process], entry);
	cost->current.name = cost->current.name ?: access->use->name;
	cost->current.weight += entry.lost_s + least_s(&entry) + entry.bytes * LEAST_BYTE_S;
}

void io_cost_attribute(struct io_cost *cost, struct file_access *access, int operation,
		       struct io_load part, double lost_s)
{
	io_cost_add(cost, access,
		    (struct io_loss){.calls = part.calls,
				     .bytes = part.bytes,
				     .lost_s = lost_s,
				     .operations = 1U << operation});
	access_take(access, operation, part);
}

void io_cost_attribute_overhead(struct io_cost *cost, struct file_access *access, int direction,
				enum request_pattern pattern)
{
	struct io_load part = access_unattributed(access, direction, pattern);

	io_cost_add(cost, access,
		    (struct io_loss){.bytes = part.bytes, .lost_s = load_overhead_s(part)});
	access_take(access, direction, part);
}

static void rank(struct name_ranking *ranking, struct ranked_name item)
{
	ranking->total += item.weight;
	for (struct ranked_name *place = ranking->items; place < ranking->items + MOST_PATHS;
	     place++) {
		struct ranked_name held = *place;

		if (item.weight > held.weight) {
			*place = item;
			item = held;
		}
	}
}

void io_cost_end_file(struct io_cost *cost)
{
	struct ranked_name file = cost->current;

	if (!file.name)
		return;
	cost->files++;
	rank(&cost->worst_files, file);
	cost->directory_weights[file_name(cost->table, file.name)->parent ?: file.name] +=
		file.weight;
	cost->current = (struct ranked_name){0};
}

/* When a thread can have had a part of its process's loss, weighted by the thread's calls. */
static struct timed_amount thread_share_of(const struct io_cost *cost,
					   const struct profile_thread *thread)
{
	struct timed_amount item = {cost->losses[thread->process].time, 0};

	item.time.from = MAX(item.time.from, (uint64_t)thread->start_ns);
	item.time.to = MIN(item.time.to, (uint64_t)thread->end_ns);
	if (!span_length(item.time))
		return item;
	item.amount = 1.0 + thread->counters[COUNTER_FAILED_CALLS];
	for (int operation = 0; operation < OPERATION_COUNT; operation++)
		item.amount += thread->counters[COUNTER_OPERATION + operation];
	return item;
}

/*
 * Whether the process makes its file calls in one thread at a time, as when a goroutine or a task
 * moves between the threads of a pool. `files` has its time in them by bin.
 */
static bool takes_turns(const struct profile *profile, const struct file_time *files)
{
	double all_s = 0, alone_s = 0;

	for (int bin = 0; bin < profile->bins; bin++) {
		all_s += files[bin].all_s;
		/* A few samples could all fall on one thread by chance. */
		if (files[bin].all_s > WELL_SAMPLED_SHARE * bin_width_s(profile, bin))
			alone_s += files[bin].most_s;
	}
	return alone_s > TURN_TAKING_SHARE * all_s;
}

/* By process id. The rows of `times` are in the order of thread and bin. */
static bool *find_turn_takers(const struct io_cost *cost)
{
	const struct profile *profile = cost->table->profile;
	const struct profile_time *times = profile->times.items;
	size_t ids = profile->processes.count + 1;
	AUTO_FREE struct file_time **files = alloc_zeroed(ids, sizeof(struct file_time *));
	bool *turn_takers = alloc_zeroed(ids, sizeof(*turn_takers));
	double thread_s = 0;

	for (size_t row = 0; row < profile->times.count; row++) {
		const struct time_key *key = &times[row].key;
		int64_t id = process_of(profile, key->thread)->id;

		if (row && (key->thread != times[row - 1].key.thread ||
			    key->bin != times[row - 1].key.bin))
			thread_s = 0;
		if (key->call != CALL_FILE || cost->losses[id].lost_s < SIGNIFICANT_S)
			continue;
		files[id] = files[id] ?: alloc_zeroed(PROFILE_MAX_BINS, sizeof(struct file_time));
		thread_s += seconds(times[row].ns);
		files[id][key->bin].all_s += seconds(times[row].ns);
		files[id][key->bin].most_s = fmax(files[id][key->bin].most_s, thread_s);
	}
	for (size_t id = 1; id < ids; id++) {
		turn_takers[id] = files[id] && takes_turns(profile, files[id]);
		free(files[id]);
	}
	return turn_takers;
}

static double wall_cost_s(const struct io_cost *cost)
{
	const struct profile *profile = cost->table->profile;
	AUTO_FREE double *calls = alloc_zeroed(profile->processes.count + 1, sizeof(*calls));
	AUTO_FREE bool *turn_takers = find_turn_takers(cost);
	timed_amount_list items = {0};

	for (size_t id = 1; id <= profile->processes.count; id++)
		if (turn_takers[id])
			array_push(&items, {cost->losses[id].time, cost->losses[id].lost_s});
	array_each (thread, &profile->threads)
		calls[thread->process] += thread_share_of(cost, thread).amount;
	array_each (thread, &profile->threads) {
		struct timed_amount item = thread_share_of(cost, thread);

		item.amount *= ratio(cost->losses[thread->process].lost_s, calls[thread->process]);
		if (item.amount > 0 && !turn_takers[thread->process])
			array_push(&items, item);
	}

	double cost_s = timed_amounts_wall_s(&items);

	array_free(&items);
	return fmin(cost_s, seconds(profile->wall_ns));
}

/* Keeps the end of a long path, which says most. */
char *io_cost_short_path(const struct io_cost *cost, uint32_t name)
{
	AUTO_FREE char *path = file_path(cost->table, name);
	AUTO_FREE char *text = text_printable(path, 0);

	if (strlen(text) <= PLACE_BYTES)
		return TAKE(text);

	const char *end = text + strlen(text) - (PLACE_BYTES - strlen("..."));

	while ((*end & 0xc0) == 0x80)
		end++;
	return alloc_printf("...%s", strchr(end, '/') ?: end);
}

static char *name_place(const struct io_cost *cost)
{
	const struct name_ranking *files = &cost->worst_files;
	bool stands_out = files->items->weight >= PROMINENT_SHARE * files->total;
	const struct name_ranking *ranking = stands_out ? files : &cost->worst_directories;
	AUTO_FREE char *path = io_cost_short_path(cost, ranking->items->name);
	bool is_nearly_all =
		stands_out ? cost->files <= 1
			   : ranking->items->weight >= (1 - PROMINENT_SHARE) * ranking->total;

	return alloc_printf("%s%s%s", stands_out ? "" : "files in ", path,
			    is_nearly_all ? "" : " and others");
}

text_list io_cost_list_paths(const struct io_cost *cost, const struct name_ranking *ranking)
{
	text_list paths = {0};

	for (const struct ranked_name *item = ranking->items;
	     item < ranking->items + MOST_PATHS &&
	     item->weight > NEGLIGIBLE_SHARE * ranking->items->weight;
	     item++) {
		AUTO_FREE char *path = file_path(cost->table, item->name);

		text_list_add(&paths, path);
	}
	return paths;
}

/* The user cannot change how a compiler or linker does its I/O. */
static bool is_toolchain(const char *program)
{
	static const char *const patterns[] = {"cc1*", "f951",	  "lto1",    "clang*",
					       "ld",   "*ld.bfd", "*ld.gold"};

	for (size_t i = 0; program && i < COUNT_OF(patterns); i++)
		if (!fnmatch(patterns[i], program, 0))
			return true;
	return false;
}

void io_cost_summarize(struct io_cost *cost, struct fingerprint_finding *out)
{
	const struct profile *profile = cost->table->profile;
	double processes = 0;

	if (!cost->files)
		return;
	for (size_t id = 1; id <= profile->processes.count; id++) {
		struct io_loss *loss = &cost->losses[id];

		if (!loss->time.to)
			continue;
		if (!cost->is_hazard)
			loss->lost_s =
				fmax(loss->lost_s, fmax(least_s(loss), loss->bytes * LEAST_BYTE_S));
		loss_add(&cost->total, *loss);
		processes++;
		if (is_toolchain(profile->processes.items[id - 1].program))
			continue;
		cost->most_calls = fmax(cost->most_calls, loss->calls);
		cost->most_bytes = fmax(cost->most_bytes, loss->bytes);
	}
	for (size_t name = 1; name <= profile->names.count; name++)
		if (cost->directory_weights[name] > 0)
			rank(&cost->worst_directories,
			     (struct ranked_name){name, cost->directory_weights[name]});
	cost->place = name_place(cost);
	out->place = alloc_string(cost->place);
	out->cost_s = cost->wall_s = wall_cost_s(cost);
	out->paths = io_cost_list_paths(cost, &cost->worst_files);
	out->evidence.files = cost->files;
	out->evidence.processes = processes;
	out->evidence.calls = cost->total.calls;
	out->evidence.bytes = cost->total.bytes;
	out->evidence.thread_s = cost->total.lost_s;
}

bool io_cost_is_significant(const struct io_cost *cost)
{
	return cost->wall_s >= fmax(SIGNIFICANT_S, NOTABLE_SHARE * cost->application_s);
}

bool io_cost_is_beyond_start_up(const struct io_cost *cost, double fewest_calls)
{
	return round(cost->most_calls) >= fewest_calls ||
	       (cost->total.calls >= fewest_calls / 10 && io_cost_is_significant(cost));
}

#include "analysis/time/memory_bound.h"

#include <sys/param.h>

#include "base/clock.h"

/* A window is short enough to follow a change of data, and long enough to measure its spacing. */
#define WINDOW_SAMPLES 500
/* In place of a bin. */
#define WHOLE_LIFE (-1)
/* In place of a process whose address samples a merge left out. */
#define ALL_PROCESSES 0
/*
 * Code that moves through an array more slowly than this is not waiting for memory, which can give
 * one core several times as much. The limit falls as more cores share the node's bandwidth.
 */
#define SLOW_BYTES_PER_S 1e9
#define SLOW_NODE_BYTES_PER_S 8e9
#define SLOW_CROWDED_BYTES_PER_S 250e6
/* Consecutive samples rarely fall within this share of the data by chance. */
#define CHANCE_SHARE (1.0 / 128)
/* How many of a thread's samples are compared on each side, and how far they are looked for. */
#define NEIGHBOURS 2
#define NEIGHBOUR_SEARCH 64
/*
 * At a low sampling rate, even a slow sweep moves up to this share of the data between two samples.
 * That is weaker evidence, so most neighbours must agree, and then most of the window.
 */
#define SLOW_SWEEP_SHARE (1.0 / 16)
#define SLOW_SWEEP_NEIGHBOURS 3
#define MOSTLY 0.8
/* A fast sweep can alias to a slow one at one sampling period. This many samples span several. */
#define CONVINCING_SAMPLES 250
/* With a larger share of unknown addresses, the known ones cannot represent them. */
#define MOST_UNKNOWN_SHARE (1.0 / 3)

struct memory_tally {
	struct memory_tally_key {
		int32_t process, bin;
	} key;
	double running_s;
	double samples, beyond_cache, unknown;
};

enum data_source {
	DATA_IN_CACHE,
	DATA_IN_MEMORY,
	DATA_IN_SLOW_SWEEP, /* in memory, unless the whole window moves that slowly */
	DATA_UNKNOWN,
	DATA_SOURCE_COUNT,
};

struct sample_window {
	const struct own_address *addresses;
	size_t count;
	double cache_bytes, slow_bytes_per_s;
};

/* A process gets the same share of the caches as it has of the node's busy cores. */
static struct sample_window open_window(const struct memory_bound *memory,
					const struct attribution *attribution,
					const struct own_address *addresses, size_t count)
{
	const struct profile *profile = memory->profile;
	struct cpu_cache cache = memory->cache;
	double all_s = 0, own_s = 0, span_s = 0;

	for (int bin = addresses[0].row->time_ns / profile->bin_ns;
	     bin <= addresses[count - 1].row->time_ns / profile->bin_ns; bin++) {
		const struct memory_tally *own = map_find(
			&memory->tallies, &(struct memory_tally_key){addresses->process, bin});

		own_s += own ? own->running_s : 0;
		all_s +=
			attribution->node_running_s[profile->processes.items[addresses->process - 1]
							    .node][bin];
		span_s += bin_width_s(profile, bin);
	}

	double cores = fmax(round(all_s / span_s), 1);

	return (struct sample_window){
		.addresses = addresses,
		.count = count,
		.cache_bytes = cache.bytes * fmin(cache.instances, cores) * fmin(own_s / all_s, 1),
		.slow_bytes_per_s = fmax(fmin(SLOW_BYTES_PER_S, SLOW_NODE_BYTES_PER_S / cores),
					 SLOW_CROWDED_BYTES_PER_S),
	};
}

static bool has_page_within(const struct profile_address_sample *address, uint64_t page,
			    double bytes)
{
	for (int i = 0; i < ADDRESS_SAMPLE_PAGES; i++)
		if (fabs((double)address->pages[i] - (double)page) * SAMPLED_PAGE_BYTES <= bytes)
			return true;
	return false;
}

/* How many of the thread's samples just before and after were at nearly the same place. */
static int count_close_neighbours(const struct sample_window *window, size_t index, uint64_t page,
				  double furthest, double per_sample)
{
	const struct profile_address_sample *address = window->addresses[index].row;
	int beside = 0;

	for (int direction = -1; direction <= 1; direction += 2) {
		size_t at = index;

		for (int looked = 0, found = 0; looked < NEIGHBOUR_SEARCH && found < NEIGHBOURS &&
						(at += direction) < window->count;
		     looked++) {
			const struct profile_address_sample *other = window->addresses[at].row;
			double slow = window->slow_bytes_per_s *
				      seconds(llabs(other->time_ns - address->time_ns));

			if (other->thread != address->thread)
				continue;
			found++;
			beside += has_page_within(other, page,
						  fmin(slow, furthest + found * per_sample));
		}
	}
	return beside;
}

static enum data_source source_of(const struct memory_bound *memory,
				  const struct sample_window *window,
				  const struct reuse_model *model, size_t index)
{
	const struct own_address *address = &window->addresses[index];
	enum data_source source = DATA_IN_CACHE;

	for (int i = 0; i < address->row->near; i++) {
		double reuse_bytes = address_reuse_bytes(memory->profile, model, address, i);
		double beside = fmin(reuse_bytes * CHANCE_SHARE, window->cache_bytes / 4);
		uint64_t page = address->row->pages[i];

		if (reuse_bytes <= window->cache_bytes ||
		    count_close_neighbours(window, index, page, beside, 0) >= NEIGHBOURS)
			continue;
		if (count_close_neighbours(window, index, page, 0, reuse_bytes * SLOW_SWEEP_SHARE) <
		    SLOW_SWEEP_NEIGHBOURS)
			return DATA_IN_MEMORY;
		source = DATA_IN_SLOW_SWEEP;
	}
	if (!source && address_is_unknown(address) &&
	    memory->profile->processes.items[address->process - 1].resident_bytes >
		    window->cache_bytes)
		return DATA_UNKNOWN;
	return source;
}

static void tally(struct memory_bound *memory, int32_t process, int bin, enum data_source source)
{
	struct memory_tally *entry =
		map_obtain(&memory->tallies, &(struct memory_tally_key){process, bin});

	entry->samples++;
	entry->beyond_cache += source == DATA_IN_MEMORY;
	entry->unknown += source == DATA_UNKNOWN;
}

/* Processes that run one program share a tally, under a number that is no process's. */
static int32_t program_number(const struct profile *profile, int64_t process)
{
	const char *name = profile->processes.items[process - 1].program;

	return -1 - (int32_t)(key_of_name(name) & INT32_MAX);
}

static void tally_address(struct memory_bound *memory, const struct own_address *address,
			  enum data_source source)
{
	const int32_t processes[] = {address->process, ALL_PROCESSES};

	for (size_t i = 0; i < (memory->profile->parts.count ? COUNT_OF(processes) : 1); i++) {
		tally(memory, processes[i], address->row->time_ns / memory->profile->bin_ns,
		      source);
		tally(memory, processes[i], WHOLE_LIFE, source);
	}
	tally(memory, program_number(memory->profile, address->process), WHOLE_LIFE, source);
	if (address->row->location && source != DATA_UNKNOWN)
		array_push(&memory->places, {address->row->location, source == DATA_IN_MEMORY});
}

static enum data_source source_of_slow_sweeps(const struct sample_window *window,
					      const double *counts)
{
	size_t of_one_thread = 0;

	if (counts[DATA_IN_SLOW_SWEEP] <
	    MOSTLY * (counts[DATA_IN_SLOW_SWEEP] + counts[DATA_IN_MEMORY]))
		return DATA_IN_MEMORY;
	for (size_t i = 0; i < window->count; i++)
		of_one_thread += window->addresses[i].row->thread ==
				 window->addresses[window->count / 2].row->thread;
	return of_one_thread >= CONVINCING_SAMPLES ? DATA_IN_CACHE : DATA_UNKNOWN;
}

static void tally_window(struct memory_bound *memory, const struct attribution *attribution,
			 const struct own_address *addresses, size_t count)
{
	CLEANUP(reuse_free) struct reuse_model model = addresses_model_reuse(addresses, count);
	AUTO_FREE enum data_source *sources = alloc_zeroed(count, sizeof(*sources));
	struct sample_window window = open_window(memory, attribution, addresses, count);
	double counts[DATA_SOURCE_COUNT] = {0};

	for (size_t i = 0; i < count; i++) {
		sources[i] = source_of(memory, &window, &model, i);
		counts[sources[i]]++;
	}

	enum data_source of_sweeps = source_of_slow_sweeps(&window, counts);

	for (size_t i = 0; i < count; i++)
		if (sources[i] != DATA_UNKNOWN || counts[DATA_UNKNOWN] > MOST_UNKNOWN_SHARE * count)
			tally_address(memory, &addresses[i],
				      sources[i] == DATA_IN_SLOW_SWEEP ? of_sweeps : sources[i]);
}

static void tally_running(struct memory_bound *memory)
{
	array_each (time, &memory->profile->times) {
		const struct profile_process *process =
			process_of(memory->profile, time->key.thread);
		struct memory_tally_key key = {process->id, time->key.bin};

		if (time->key.state == TIME_RUNNING && !process->runtime)
			((struct memory_tally *)map_obtain(&memory->tallies, &key))->running_s +=
				seconds(time->ns);
	}
}

struct memory_bound memory_bound_estimate(const struct attribution *attribution,
					  const address_list *addresses)
{
	struct memory_bound memory = {attribution->profile, last_level_cache(attribution->profile),
				      .tallies = MAP_OF(struct memory_tally, key)};

	tally_running(&memory);
	for (size_t first = 0, end; first < addresses->count; first = end) {
		end = addresses_end_of_process(addresses, first);

		size_t count = end - first, windows = MAX(count / WINDOW_SAMPLES, 1);

		for (size_t window = 0; window < windows && count >= FEWEST_ADDRESS_SAMPLES;
		     window++) {
			size_t from = count * window / windows, to = count * (window + 1) / windows;

			tally_window(&memory, attribution, addresses->items + first + from,
				     to - from);
		}
	}
	return memory;
}

void memory_bound_free(struct memory_bound *memory)
{
	map_clear(&memory->tallies);
	array_free(&memory->places);
}

struct memory_shares memory_bound_shares(const struct memory_bound *memory, int64_t process,
					 int bin)
{
	const struct profile *profile = memory->profile;
	const struct profile_process *row = &profile->processes.items[process - 1];
	int32_t tallied =
		profile->parts.count && !profile->parts.items[row->part].has_address_samples
			? ALL_PROCESSES
			: process;
	const struct memory_tally *entry =
		map_find(&memory->tallies, &(struct memory_tally_key){tallied, bin});

	if (!entry || !entry->samples)
		entry = map_find(&memory->tallies, &(struct memory_tally_key){tallied, WHOLE_LIFE});
	/*
	 * The process has too few samples. It may fit in the cache, or others that run its program
	 * may have enough.
	 */
	if (!entry && row->resident_bytes <= memory->cache.bytes)
		return (struct memory_shares){0};
	if (!entry)
		entry = map_find(
			&memory->tallies,
			&(struct memory_tally_key){program_number(profile, process), WHOLE_LIFE});
	if (!entry)
		return (struct memory_shares){.unknown = 1};
	return (struct memory_shares){entry->beyond_cache / entry->samples,
				      entry->unknown / entry->samples};
}

/* Which samples of the application's own code were held up by data beyond the last cache. */
#include <string.h>
#include <sys/param.h>

#include "analysis/touches.h"
#include "base/clock.h"
#include "base/hash.h"

/* Short enough to follow a change of data, long enough to measure its spacing. */
#define WINDOW_TOUCHES 500
#define WHOLE_LIFE (-1)
/* Stands in for those whose touches a merge left out. */
#define ALL_PROCESSES 0
/*
 * Code that moves through an array more slowly than this is not waiting for it. Memory gives a
 * core several times as much, and less as more cores share it.
 */
#define SLOW_BYTES_PER_S 1e9
#define SLOW_NODE_BYTES_PER_S 8e9
#define SLOW_CROWDED_BYTES_PER_S 250e6
/* Samples land within this part of the data by chance too seldom to matter. */
#define CHANCE_SHARE (1.0 / 128)
#define DWELLING_NEIGHBOURS 2
#define DWELLING_SEARCH 64
/* Rare samples lie further apart, so most of their neighbours must agree, and most of a window. */
#define CREEPING_SHARE (1.0 / 16)
#define CREEPING_NEIGHBOURS 3
#define MOSTLY 0.8
/* A fast sweep can seem to creep at one sampling period, and this many samples span several. */
#define CONVINCING_SAMPLES 250
/* With more unknown addresses than this, the known ones cannot stand for them. */
#define MOST_BLIND_SHARE (1.0 / 3)

struct memory_tally {
	struct tally_key {
		int32_t process, bin;
	} key;
	double running_s;
	double touches, beyond_cache, unknown;
};

enum distance {
	DISTANCE_NEAR,
	DISTANCE_FAR,
	DISTANCE_CREEPING, /* far, unless the whole window moves that slowly */
	DISTANCE_UNKNOWN,
	DISTANCE_COUNT,
};

struct cache last_cache(const struct profile *profile)
{
	struct cache cache = {0};

	/* Readings are in order of their devices, which are the levels. */
	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "cache") && !strcmp(reading->metric, "bytes") &&
		    reading->value > 0)
			cache = (struct cache){reading->value,
					       fmax(profile_reading(profile, "cache",
								    reading->device, "instances"),
						    1)};
	return cache;
}

struct window {
	const struct own_touch *touches;
	size_t count;
	double cache_bytes, slow_bytes_per_s;
};

/* The job's processes divide the caches as they divide the busy cores. */
static struct window open_window(const struct study *study, const struct own_touch *touches,
				 size_t count)
{
	const struct profile *profile = study->profile;
	struct cache cache = last_cache(profile);
	double all_s = 0, own_s = 0, span_s = 0;

	for (int bin = touches[0].row->time_ns / profile->bin_ns;
	     bin <= touches[count - 1].row->time_ns / profile->bin_ns; bin++) {
		const struct memory_tally *own =
			map_find(&study->memory_shares, &(struct tally_key){touches->process, bin});

		own_s += own ? own->running_s : 0;
		all_s += study->nodes[profile->processes.items[touches->process - 1].node]
				 .running_s[bin];
		span_s += bin_width_s(profile, bin);
	}

	double cores = fmax(round(all_s / span_s), 1);

	return (struct window){
		.touches = touches,
		.count = count,
		.cache_bytes = cache.bytes * fmin(cache.instances, cores) * fmin(own_s / all_s, 1),
		.slow_bytes_per_s = fmax(fmin(SLOW_BYTES_PER_S, SLOW_NODE_BYTES_PER_S / cores),
					 SLOW_CROWDED_BYTES_PER_S),
	};
}

static bool has_page_within(const struct profile_touch *touch, uint64_t page, double bytes)
{
	for (int i = 0; i < TOUCH_PAGES; i++)
		if (fabs((double)touch->pages[i] - (double)page) * TOUCH_PAGE_BYTES <= bytes)
			return true;
	return false;
}

/* How many of the thread's samples just before and after were at nearly the same place. */
static int neighbours_beside(const struct window *window, size_t index, uint64_t page,
			     double furthest, double per_sample)
{
	const struct profile_touch *touch = window->touches[index].row;
	int beside = 0;

	for (int direction = -1; direction <= 1; direction += 2) {
		size_t at = index;

		for (int looked = 0, found = 0;
		     looked < DWELLING_SEARCH && found < DWELLING_NEIGHBOURS &&
		     (at += direction) < window->count;
		     looked++) {
			const struct profile_touch *other = window->touches[at].row;
			double slow = window->slow_bytes_per_s *
				      seconds(llabs(other->time_ns - touch->time_ns));

			if (other->thread != touch->thread)
				continue;
			found++;
			beside += has_page_within(other, page,
						  fmin(slow, furthest + found * per_sample));
		}
	}
	return beside;
}

static enum distance distance_of(const struct study *study, const struct window *window,
				 const struct locality *locality, size_t index)
{
	const struct own_touch *touch = &window->touches[index];
	enum distance distance = DISTANCE_NEAR;

	for (int i = 0; i < touch->row->near; i++) {
		double reach = touch_reach(study, locality, touch, i);
		double beside = fmin(reach * CHANCE_SHARE, window->cache_bytes / 4);
		uint64_t page = touch->row->pages[i];

		if (reach <= window->cache_bytes ||
		    neighbours_beside(window, index, page, beside, 0) >= DWELLING_NEIGHBOURS)
			continue;
		if (neighbours_beside(window, index, page, 0, reach * CREEPING_SHARE) <
		    CREEPING_NEIGHBOURS)
			return DISTANCE_FAR;
		distance = DISTANCE_CREEPING;
	}
	if (!distance && touch_is_blind(touch) &&
	    study->profile->processes.items[touch->process - 1].resident_bytes >
		    window->cache_bytes)
		return DISTANCE_UNKNOWN;
	return distance;
}

static void tally(struct study *study, int32_t process, int bin, enum distance distance)
{
	struct memory_tally *entry =
		map_obtain(&study->memory_shares, &(struct tally_key){process, bin});

	entry->touches++;
	entry->beyond_cache += distance == DISTANCE_FAR;
	entry->unknown += distance == DISTANCE_UNKNOWN;
}

/* Processes that run one program share a tally, under a number that is no process's. */
static int32_t program_number(const struct profile *profile, int64_t process)
{
	const char *name = profile->processes.items[process - 1].program;

	return -1 - (int32_t)(hash_name(0, name, strlen(name)) & INT32_MAX);
}

static void tally_touch(struct study *study, const struct own_touch *touch, enum distance distance)
{
	const int32_t processes[] = {touch->process, ALL_PROCESSES};

	for (size_t i = 0; i < (study->profile->parts.count ? COUNT_OF(processes) : 1); i++) {
		tally(study, processes[i], touch->row->time_ns / study->profile->bin_ns, distance);
		tally(study, processes[i], WHOLE_LIFE, distance);
	}
	tally(study, program_number(study->profile, touch->process), WHOLE_LIFE, distance);
}

static enum distance settle_creeping(const struct window *window, const double *counts)
{
	size_t of_one_thread = 0;

	if (counts[DISTANCE_CREEPING] < MOSTLY * (counts[DISTANCE_CREEPING] + counts[DISTANCE_FAR]))
		return DISTANCE_FAR;
	for (size_t i = 0; i < window->count; i++)
		of_one_thread += window->touches[i].row->thread ==
				 window->touches[window->count / 2].row->thread;
	return of_one_thread >= CONVINCING_SAMPLES ? DISTANCE_NEAR : DISTANCE_UNKNOWN;
}

static void judge_window(struct study *study, const struct own_touch *touches, size_t count)
{
	CLEANUP(locality_free) struct locality locality = touches_locality(touches, count);
	AUTO_FREE enum distance *distances = alloc_zeroed(count, sizeof(*distances));
	struct window window = open_window(study, touches, count);
	double counts[DISTANCE_COUNT] = {0};

	for (size_t i = 0; i < count; i++) {
		distances[i] = distance_of(study, &window, &locality, i);
		counts[distances[i]]++;
	}

	enum distance creeping = settle_creeping(&window, counts);

	for (size_t i = 0; i < count; i++)
		if (distances[i] != DISTANCE_UNKNOWN ||
		    counts[DISTANCE_UNKNOWN] > MOST_BLIND_SHARE * count)
			tally_touch(study, &touches[i],
				    distances[i] == DISTANCE_CREEPING ? creeping : distances[i]);
}

static void tally_running(struct study *study)
{
	array_each (time, &study->profile->times) {
		const struct profile_process *process =
			process_of(study->profile, time->key.thread);
		struct tally_key key = {process->id, time->key.bin};

		if (time->key.state == TIME_RUNNING && !process->runtime)
			((struct memory_tally *)map_obtain(&study->memory_shares, &key))
				->running_s += seconds(time->ns);
	}
}

void study_memory_time(struct study *study)
{
	touch_list touches = touches_between(study, 0, INFINITY);

	study->memory_shares = MAP_OF(struct memory_tally, key);
	study->cache_bytes = last_cache(study->profile).bytes;
	tally_running(study);
	for (size_t first = 0, end; first < touches.count; first = end) {
		end = touches_end_of_process(&touches, first);

		size_t count = end - first, windows = MAX(count / WINDOW_TOUCHES, 1);

		for (size_t window = 0; window < windows && count >= FEWEST_TOUCHES; window++) {
			size_t from = count * window / windows, to = count * (window + 1) / windows;

			judge_window(study, touches.items + first + from, to - from);
		}
	}
	array_free(&touches);
}

struct memory_shares memory_shares(const struct study *study, int64_t process, int bin)
{
	const struct profile *profile = study->profile;
	const struct profile_process *row = &profile->processes.items[process - 1];
	int32_t judged = profile->parts.count && !profile->parts.items[row->part].has_touches
				 ? ALL_PROCESSES
				 : process;
	const struct memory_tally *entry =
		map_find(&study->memory_shares, &(struct tally_key){judged, bin});

	if (!entry || !entry->touches)
		entry = map_find(&study->memory_shares, &(struct tally_key){judged, WHOLE_LIFE});
	/* It has too few samples. But the cache may hold all of it, or its like have enough. */
	if (!entry && row->resident_bytes <= study->cache_bytes)
		return (struct memory_shares){0};
	if (!entry)
		entry = map_find(&study->memory_shares,
				 &(struct tally_key){program_number(profile, process), WHOLE_LIFE});
	if (!entry)
		return (struct memory_shares){.unknown = 1};
	return (struct memory_shares){entry->beyond_cache / entry->touches,
				      entry->unknown / entry->touches};
}

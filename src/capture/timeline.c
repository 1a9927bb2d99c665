#include "capture/timeline.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"

#define FIRST_BIN_NS (20 * MILLISECOND_NS)
#define MIN_BINS 16
#define MAX_THREAD_BINS 32768
#define MAX_UNSAVED 8192

void timeline_init(struct timeline *timeline, struct profile_writer *writer)
{
	*timeline = (struct timeline){
		.writer = writer,
		.bin_ns = FIRST_BIN_NS,
		.bin_limit = PROFILE_MAX_BINS,
	};
}

void timeline_free(struct timeline *timeline)
{
	array_free(&timeline->unsaved);
	id_table_free(&timeline->unsaved_places);
}

void timeline_fit(struct timeline *timeline, size_t live_threads)
{
	while (timeline->bin_limit > MIN_BINS &&
	       timeline->bin_limit * live_threads > MAX_THREAD_BINS)
		timeline->bin_limit /= 2;
}

static void save_times(struct timeline *timeline)
{
	profile_add_times(timeline->writer, &timeline->unsaved);
	id_table_free(&timeline->unsaved_places);
}

static struct profile_time *obtain_time(struct timeline *timeline, struct time_key key)
{
	uint64_t words[2];

	_Static_assert(sizeof(words) == sizeof(key), "all of the key is hashed");
	memcpy(words, &key, sizeof(words));

	uint64_t hash = hash_number(hash_number(0, words[0]), words[1]);
	int32_t place = id_table_find(&timeline->unsaved_places, hash);

	if (place)
		return &timeline->unsaved.items[place - 1];
	id_table_add(&timeline->unsaved_places, hash, timeline->unsaved.count + 1);
	return array_push(&timeline->unsaved, {.key = key});
}

static void merge_bins(struct timeline *timeline)
{
	profile_merge_bins(timeline->writer);
	array_each (time, &timeline->unsaved)
		time->key.bin /= 2;
	save_times(timeline);
	timeline->bin_ns *= 2;
	for (int series = 0; series < SERIES_COUNT; series++) {
		double *values = timeline->series[series];

		for (int bin = 0; bin < PROFILE_MAX_BINS; bin++) {
			double first = bin < PROFILE_MAX_BINS / 2 ? values[2 * bin] : 0;
			double second = bin < PROFILE_MAX_BINS / 2 ? values[2 * bin + 1] : 0;

			values[bin] =
				series == SERIES_MEMORY ? fmax(first, second) : first + second;
			timeline->changed[series][bin] = values[bin] > 0;
		}
	}
}

void timeline_extend(struct timeline *timeline, int64_t time_ns)
{
	timeline->latest_ns = MAX(timeline->latest_ns, time_ns);
	while (timeline->latest_ns / timeline->bin_ns >= timeline->bin_limit)
		merge_bins(timeline);
}

/* The share of the interval that lies before the end of the bin. */
static double share_until(const struct timeline *timeline, int bin, int64_t from_ns, int64_t to_ns)
{
	int64_t end_ns = (bin + 1) * timeline->bin_ns;

	return end_ns > to_ns || to_ns == from_ns ? 1
						  : (double)(end_ns - from_ns) / (to_ns - from_ns);
}

void timeline_add_time(struct timeline *timeline, struct time_key key, int64_t from_ns,
		       int64_t to_ns, int64_t amount_ns)
{
	timeline_extend(timeline, to_ns);
	if (timeline->unsaved.count >= MAX_UNSAVED)
		save_times(timeline);
	key.bin = from_ns / timeline->bin_ns;
	for (int64_t given = 0; given < amount_ns; key.bin++) {
		double share = share_until(timeline, key.bin, from_ns, to_ns);
		int64_t due = share < 1 ? (int64_t)(amount_ns * share) : amount_ns;
		struct profile_time *time = obtain_time(timeline, key);

		time->ns += due - given;
		time->samples += key.state == TIME_SAMPLED;
		given = due;
	}
}

void timeline_add_bytes(struct timeline *timeline, enum series series, int64_t from_ns,
			int64_t to_ns, double bytes)
{
	double given = 0;

	timeline_extend(timeline, to_ns);
	for (int bin = from_ns / timeline->bin_ns; given < bytes; bin++) {
		double due = floor(bytes * share_until(timeline, bin, from_ns, to_ns));

		timeline->series[series][bin] += due - given;
		timeline->changed[series][bin] = true;
		given = due;
	}
}

void timeline_note_memory(struct timeline *timeline, int64_t time_ns, double bytes)
{
	timeline_extend(timeline, time_ns);

	int bin = time_ns / timeline->bin_ns;

	if (bytes > timeline->series[SERIES_MEMORY][bin]) {
		timeline->series[SERIES_MEMORY][bin] = bytes;
		timeline->changed[SERIES_MEMORY][bin] = true;
	}
}

void timeline_end_at(struct timeline *timeline, int64_t end_ns)
{
	timeline_extend(timeline, end_ns);
	timeline->latest_ns = end_ns;
	for (int bin = end_ns / timeline->bin_ns + 1; bin < PROFILE_MAX_BINS; bin++)
		timeline_note_memory(timeline, end_ns, timeline->series[SERIES_MEMORY][bin]);
}

void timeline_save(struct timeline *timeline)
{
	save_times(timeline);
	for (int series = 0; series < SERIES_COUNT; series++) {
		for (int bin = 0; bin < PROFILE_MAX_BINS; bin++) {
			if (timeline->changed[series][bin])
				profile_put_series(timeline->writer, series, bin,
						   timeline->series[series][bin]);
			timeline->changed[series][bin] = false;
		}
	}
	profile_put_number(timeline->writer, "bin_ns", timeline->bin_ns);
	profile_put_number(timeline->writer, "wall_ns", timeline->latest_ns);
}

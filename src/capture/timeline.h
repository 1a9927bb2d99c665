/* Time and amounts by bin. Pairs of bins merge as the job grows, so the size stays bounded. */
#pragma once

#include "base/id_table.h"
#include "model/profile_writer.h"

struct timeline {
	struct profile_writer *writer;
	int64_t bin_ns;
	int64_t latest_ns;
	int bin_limit;
	profile_time_list unsaved;
	struct id_table unsaved_places; /* from 1 */
	double series[SERIES_COUNT][PROFILE_MAX_BINS];
	bool changed[SERIES_COUNT][PROFILE_MAX_BINS];
};

void timeline_init(struct timeline *timeline, struct profile_writer *writer);
void timeline_free(struct timeline *timeline);
/* A job with many threads gets fewer bins. */
void timeline_fit(struct timeline *timeline, size_t live_threads);
void timeline_extend(struct timeline *timeline, int64_t time_ns);
/* Memory that a late recorder has noted beyond the end goes to the last bin. */
void timeline_end_at(struct timeline *timeline, int64_t end_ns);

/* Each spreads the amount evenly over the interval. The key's bin is ignored. */
void timeline_add_time(struct timeline *timeline, struct time_key key, int64_t from_ns,
		       int64_t to_ns, int64_t amount_ns);
void timeline_add_bytes(struct timeline *timeline, enum series series, int64_t from_ns,
			int64_t to_ns, double bytes);
void timeline_note_memory(struct timeline *timeline, int64_t time_ns, double bytes);
void timeline_save(struct timeline *timeline);

/* How the time of each row of a table is spread over the MPI ranks. */
#pragma once

#include "analysis/code/code_profile.h"

/* Time that one rank spent in one row. There may be several for the same two. */
struct rank_time {
	int32_t row, rank;
	float seconds;
};

typedef ARRAY(struct rank_time) rank_time_list;

struct rank_spreads {
	ARRAY(int) ranks;     /* all of the job's, ascending */
	rank_time_list times; /* by row, then rank, once finished */
};

struct rank_spreads rank_spreads_new(const struct code_profile *code);
/* Ignores a thread that is of no rank. */
void rank_spreads_add(struct rank_spreads *spreads, int32_t row, int rank, double time_s);
void rank_spreads_finish(struct rank_spreads *spreads);
/* Leaves `out` null if there are fewer than two ranks. A rank with no time in the row has 0. */
void rank_spreads_get(const struct rank_spreads *spreads, int32_t row,
		      struct fingerprint_spread *out);
void rank_spreads_free(struct rank_spreads *spreads);

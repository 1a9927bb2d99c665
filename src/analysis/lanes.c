/* The budget bin by bin, for each rank, or else for each thread or program. */
#include <string.h>
#include <sys/param.h>

#include "analysis/study.h"
#include "base/clock.h"

#define MOST_RANK_LANES 2048
#define MOST_LANES 48
/* Of the fullest lane's time. */
#define LEAST_SHARE 0.005
#define WORK_LEVELS 20

/* Threads with equal labels share a lane. */
static void assign(struct study *study, json_t *places, const struct profile_thread *thread,
		   json_t *label)
{
	AUTO_FREE char *key = json_dumps(label, JSON_COMPACT);

	if (!json_object_get(places, key)) {
		json_object_set_new(places, key, json_integer(study->lanes.count));
		array_push(&study->lanes,
			   {json_incref(label),
			    alloc_zeroed(study->profile->bins, sizeof(struct budget)), INFINITY,
			    0});
	}

	struct lane *lane = &study->lanes.items[json_integer_value(json_object_get(places, key))];

	study->threads[thread->id].lane = lane->bins;
	lane->start_s = fmin(lane->start_s, seconds(thread->start_ns));
	lane->end_s = fmax(lane->end_s,
			   thread->end_ns == STILL_RUNNING ? INFINITY : seconds(thread->end_ns));
	json_decref(label);
}

void study_lanes(struct study *study)
{
	const struct profile *profile = study->profile;
	AUTO_JSON json_t *places = json_object();
	AUTO_JSON json_t *programs = json_object();
	int last_rank = NO_RANK, threads = 0;

	array_each (thread, &profile->threads) {
		if (is_in_budget(study, thread->id)) {
			last_rank = MAX(last_rank, study->processes[thread->process].rank);
			threads++;
		}
	}

	int step = last_rank / MOST_RANK_LANES + 1;

	study->lane_kind = last_rank != NO_RANK	   ? "rank"
			   : threads <= MOST_LANES ? "thread"
						   : "program";
	array_each (thread, &profile->threads) {
		const char *program = study->files.steps[thread->process];
		int rank = study->processes[thread->process].rank;

		if (!is_in_budget(study, thread->id) || (last_rank != NO_RANK && rank == NO_RANK))
			continue;
		if (json_object_size(programs) < MOST_LANES)
			json_object_set_new_nocheck(programs, program, json_true());
		if (last_rank != NO_RANK)
			assign(study, places, thread,
			       json_pack("{s:i}", "rank", rank / step * step));
		else if (threads <= MOST_LANES)
			assign(study, places, thread,
			       json_pack("{s:o, s:o}", "program", json_name(program), "tid",
					 json_count(thread->tid)));
		else
			assign(study, places, thread,
			       json_pack("{s:o}", "program",
					 json_name(json_object_get(programs, program) ? program
										      : NULL)));
	}
}

static double lane_total_s(const struct study *study, const struct lane *lane)
{
	double total_s = 0;

	for (int bin = 0; bin < study->profile->bins; bin++)
		total_s += budget_total(&lane->bins[bin]);
	return total_s;
}

/* Two letters for a bin: its largest part, from 0, and the share that was work, from a. */
static json_t *cells_of(const struct study *study, const struct lane *lane)
{
	static const enum part work[] = {PART_COMPUTE, PART_MEMORY, PART_IO,
					 PART_GPU,     PART_SYSTEM, PART_UNKNOWN};
	char cells[2 * PROFILE_MAX_BINS + 1] = "", *next = cells;

	for (int bin = 0; bin < study->profile->bins; bin++) {
		const struct budget *budget = &lane->bins[bin];
		double total_s = budget_total(budget), work_s = 0;
		double lived_s = fmin(lane->end_s, bin_start_s(study->profile, bin + 1)) -
				 fmax(lane->start_s, bin_start_s(study->profile, bin));
		enum part largest = budget_largest(budget);

		for (size_t i = 0; i < COUNT_OF(work); i++)
			work_s += budget->seconds[work[i]];
		*next++ = total_s > 0 ? '0' + (study->blurred & PART_BIT(largest) ? PART_UNKNOWN
										  : largest)
				      : '.';
		*next++ = total_s > 0 ? 'a' + lround(WORK_LEVELS * work_s / fmax(total_s, lived_s))
				      : '.';
	}
	return json_string(cells);
}

static int compare_ranks(const void *a, const void *b)
{
	return ORDER(json_number_at(((const struct lane *)a)->label, "rank"),
		     json_number_at(((const struct lane *)b)->label, "rank"));
}

json_t *describe_lanes(struct study *study)
{
	bool has_ranks = !strcmp(study->lane_kind, "rank");
	json_t *rows = json_array();
	double most_s = 0;

	if (has_ranks)
		array_sort(&study->lanes, compare_ranks);
	array_each (lane, &study->lanes)
		most_s = fmax(most_s, lane_total_s(study, lane));
	array_each (lane, &study->lanes) {
		json_object_set_new(lane->label, "cells", cells_of(study, lane));
		if (has_ranks || lane_total_s(study, lane) > LEAST_SHARE * most_s)
			json_array_append(rows, lane->label);
		json_decref(lane->label);
		free(lane->bins);
	}
	array_free(&study->lanes);
	return json_pack("{s:s, s:b, s:o}", "kind", study->lane_kind, "is_blurred",
			 study->blurred != 0, "rows", rows);
}

#include "analysis/code/rank_spread.h"

static int compare_ranks(const void *a, const void *b)
{
	return ORDER(*(const int *)a, *(const int *)b);
}

static int compare_times(const void *first, const void *second)
{
	const struct rank_time *a = first, *b = second;

	return ORDER(a->row, b->row) ?: ORDER(a->rank, b->rank);
}

struct rank_spreads rank_spreads_new(const struct code_profile *code)
{
	struct rank_spreads spreads = {0};
	size_t kept = 0;

	array_each (thread, &code->profile->threads)
		if (code->rank_of_thread[thread->id] != NO_RANK)
			array_push(&spreads.ranks, {code->rank_of_thread[thread->id]});
	array_sort(&spreads.ranks, compare_ranks);
	array_each (rank, &spreads.ranks)
		if (!kept || *rank != spreads.ranks.items[kept - 1])
			spreads.ranks.items[kept++] = *rank;
	spreads.ranks.count = kept;
	return spreads;
}

void rank_spreads_add(struct rank_spreads *spreads, int32_t row, int rank, double time_s)
{
	if (rank != NO_RANK && spreads->ranks.count > 1)
		array_push(&spreads->times, {row, rank, time_s});
}

void rank_spreads_finish(struct rank_spreads *spreads)
{
	array_sort(&spreads->times, compare_times);
}

static size_t first_of_row(const rank_time_list *times, int32_t row)
{
	size_t low = 0, high = times->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (times->items[middle].row < row)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void note_rank(struct fingerprint_spread *spread, int rank, double time_s)
{
	if (!(time_s >= spread->min_s)) {
		spread->min_s = time_s;
		spread->min_rank = rank;
	}
	if (!(time_s <= spread->max_s)) {
		spread->max_s = time_s;
		spread->max_rank = rank;
	}
}

void rank_spreads_get(const struct rank_spreads *spreads, int32_t row,
		      struct fingerprint_spread *out)
{
	const struct rank_time *times = spreads->times.items;
	size_t at = first_of_row(&spreads->times, row),
	       end = first_of_row(&spreads->times, row + 1);
	double sum_s = 0;

	if (spreads->ranks.count < 2)
		return;
	/* Of the ranks without time only the first matters, so the others are never visited. */
	const int *rank = spreads->ranks.items, *last = rank + spreads->ranks.count - 1;
	bool has_gap = false;

	while (at < end) {
		int current = times[at].rank;
		double time_s = 0;

		for (; at < end && times[at].rank == current; at++)
			time_s += times[at].seconds;
		has_gap |= *rank != current;
		if (has_gap)
			note_rank(out, *rank, 0);
		else
			rank++;
		note_rank(out, current, time_s);
		sum_s += time_s;
	}
	if (rank <= last)
		note_rank(out, *rank, 0);
	out->mean_s = sum_s / spreads->ranks.count;
}

void rank_spreads_free(struct rank_spreads *spreads)
{
	array_free(&spreads->ranks);
	array_free(&spreads->times);
}

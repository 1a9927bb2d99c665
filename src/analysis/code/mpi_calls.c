/*
 * The stacks give the proportions, and the totals are those of `mpi.time_share`, so the calls'
 * shares add up to it. Like that figure, MPI_Init and MPI_Finalize count only the time in which a
 * rank waited for the others.
 */
#include "analysis/code/mpi_calls.h"

#include "analysis/code/rank_spread.h"
#include "analysis/code/tally.h"

#define LISTED_CALLS 32
#define LISTED_CALLERS 5
/* Below this share of the ranks' time, waiting in set-up is only jitter. */
#define SMALLEST_SETUP 0.0005

struct call_counter {
	const struct code_profile *code;
	const struct call_sites *sites;
	const struct mpi_time_totals *totals;
	struct rank_spreads spreads;
};

static int32_t call_of(const struct call_counter *counter, const struct code_time *time)
{
	if (time->role < ROLE_COMMUNICATION || !counter->totals->is_caller[time->thread])
		return NO_MPI_CALL;
	return counter->sites->by_path[time->path].mpi_call ?: UNKNOWN_MPI_CALL;
}

/* Adds the calls of set-up, or all the others. Returns their sum. */
static double sum_calls(const struct call_counter *counter, bool of_setup, struct tally *calls)
{
	double sum_s = 0;

	array_each (time, &counter->code->times) {
		int32_t call = call_of(counter, time);

		if (!call || (time->role == ROLE_MPI_SETUP) != of_setup)
			continue;
		calls->seconds[call] += time->seconds;
		sum_s += time->seconds;
	}
	return sum_s;
}

static struct rank_spreads spread_calls(const struct call_counter *counter, bool of_setup,
					double scale)
{
	struct rank_spreads spreads = rank_spreads_new(counter->code);

	array_each (time, &counter->code->times)
		if (call_of(counter, time) && (time->role == ROLE_MPI_SETUP) == of_setup)
			rank_spreads_add(&spreads, call_of(counter, time),
					 counter->code->rank_of_thread[time->thread],
					 time->seconds * scale);
	rank_spreads_finish(&spreads);
	return spreads;
}

static void add_calls(struct call_counter *counter, struct tally *calls)
{
	double sum_s = sum_calls(counter, false, calls);
	double scale = sum_s > 0 ? counter->totals->calls_s / sum_s : 0;

	for (size_t call = 0; call < calls->count; call++)
		calls->seconds[call] *= scale;
	if (!scale)
		calls->seconds[UNKNOWN_MPI_CALL] = counter->totals->calls_s;
	counter->spreads = spread_calls(counter, false, scale);
}

static void add_setup(const struct call_counter *counter, struct tally *calls)
{
	TALLY(setup, calls->count);
	CLEANUP(rank_spreads_free) struct rank_spreads spreads = spread_calls(counter, true, 1);
	double sum_s = 0;

	if (counter->totals->setup_s < SMALLEST_SETUP * counter->totals->wall_s)
		return;
	sum_calls(counter, true, &setup);
	for (size_t call = 0; call < setup.count; call++) {
		struct fingerprint_spread spread;

		schema_init(fingerprint_spread_schema(), &spread);
		rank_spreads_get(&spreads, call, &spread);
		setup.seconds[call] =
			fmax(setup.seconds[call] - fmax(spread.min_s, 0) * spreads.ranks.count, 0);
		sum_s += setup.seconds[call];
	}
	for (size_t call = 0; call < setup.count && sum_s > 0; call++)
		calls->seconds[call] += counter->totals->setup_s * setup.seconds[call] / sum_s;
}

static void list_callers(const struct call_counter *counter, int32_t call,
			 struct fingerprint_mpi_call *out)
{
	const struct code_paths *tree = &counter->code->tree;
	TALLY(frames, tree->frames.count);
	double sum_s = 0;

	array_each (time, &counter->code->times) {
		if (call_of(counter, time) != call)
			continue;

		int32_t caller = counter->sites->by_path[time->path].caller
					 ?: tree->paths.items[time->path].application;

		frames.seconds[tree->paths.items[caller].frame] += time->seconds;
		sum_s += time->seconds;
	}
	schema_start_list(&out->callers);
	for (struct tally_entry frame; out->callers.count < LISTED_CALLERS &&
				       (frame = tally_take_largest(&frames)).id != NOTHING_LEFT;) {
		struct fingerprint_place *caller = schema_append(fingerprint_place, &out->callers);

		place_describe(tree, frame.id, caller);
		caller->share = out->share * frame.seconds / sum_s;
	}
}

struct fingerprint_mpi_call_list mpi_calls_list(const struct code_profile *code,
						const struct call_sites *sites,
						const struct mpi_time_totals *totals)
{
	struct call_counter counter = {code, sites, .totals = totals};
	struct fingerprint_mpi_call_list rows = {0};
	TALLY(calls, sites->mpi_names.count);
	TALLY(outside_setup, calls.count);

	add_calls(&counter, &calls);
	memcpy(outside_setup.seconds, calls.seconds, calls.count * sizeof(*calls.seconds));
	add_setup(&counter, &calls);
	schema_start_list(&rows);
	for (struct tally_entry call;
	     rows.count < LISTED_CALLS && (call = tally_take_largest(&calls)).id != NOTHING_LEFT;) {
		struct fingerprint_mpi_call *row = schema_append(fingerprint_mpi_call, &rows);

		row->name = alloc_string(sites->mpi_names.items[call.id]);
		row->time_s = call.seconds;
		row->share = call.seconds / totals->wall_s;
		if (outside_setup.seconds[call.id] == call.seconds)
			rank_spreads_get(&counter.spreads, call.id, &row->ranks);
		list_callers(&counter, call.id, row);
	}
	rank_spreads_free(&counter.spreads);
	return rows;
}

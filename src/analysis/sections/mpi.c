/*
 * A rank's time is that of its thread that calls MPI, without MPI_Init and MPI_Finalize, which are
 * called set-up here. Its useful time is the part of that outside MPI.
 */
#include "analysis/sections/mpi.h"

#include <sys/param.h>

#include "analysis/code/mpi_calls.h"
#include "base/clock.h"
#include "base/text.h"

/* Samples miss a rank that waits by yielding its core. Above this share, MPI time is unknown. */
#define MOST_YIELDED 0.03

/* One thread's time in MPI. */
struct mpi_time {
	bool has_mpi;
	double running_s, blocked_s;			 /* outside set-up */
	double setup_s, setup_running_s, setup_queued_s; /* all of set-up, and two of its parts */
};

struct mpi_rank {
	struct mpi_rank_key {
		int64_t launch, number;
	} key;
	int world_size;
	const char *node;
	int64_t caller; /* the thread that is taken to call MPI */
	double caller_score;
	bool has_mpi, needs_sockets, has_sent, has_own_launcher;
	double wall_s, mpi_s, setup_s, cpu_s, yielded_s;
	struct budget budget;
};

typedef ARRAY(struct mpi_rank) rank_list;

struct mpi_totals {
	double wall_s, mpi_s, excess_setup_s; /* summed over ranks */
	/* These are summed over launches, which follow one another. */
	double mean_useful_s, most_useful_s, span_s, setup_s;
	int ranks, world_size;
	bool lacks_ranks, lacks_mpi, is_oversubscribed, has_singletons;
};

/* Run-queue wait has no stack, so set-up gets the same share of it as of a bin's other time. */
static double queued_in_setup_s(const struct attribution *attribution,
				const struct thread_time *thread)
{
	const struct profile_time *times = attribution->profile->times.items;
	double total_s = 0, share = 0;

	for (size_t row = thread->first_row; row < thread->end_row;) {
		double queued_s = 0, other_s = 0, setup_s = 0;

		for (int bin = times[row].key.bin;
		     row < thread->end_row && times[row].key.bin == bin; row++) {
			double spent_s = attributed_time(attribution, row).seconds;

			if (times[row].key.state == TIME_RUNNABLE) {
				queued_s += spent_s;
				continue;
			}
			other_s += spent_s;
			if (attribution->stacks->by_id[times[row].key.stack].role == ROLE_MPI_SETUP)
				setup_s += spent_s;
		}
		share = other_s ? setup_s / other_s : share;
		total_s += queued_s * share;
	}
	return total_s;
}

static struct mpi_time mpi_time_of(const struct attribution *attribution,
				   const struct thread_time *thread)
{
	struct mpi_time mpi = {0};

	each_row_of (row, thread) {
		const struct time_key *key = &attribution->profile->times.items[row].key;
		const struct stack_class *stack = &attribution->stacks->by_id[key->stack];
		double spent_s = attributed_time(attribution, row).seconds;

		mpi.has_mpi |= stack->has_mpi;
		if (stack->role == ROLE_MPI_SETUP && key->state == TIME_SAMPLED)
			mpi.setup_running_s += spent_s;
		if (stack->role == ROLE_MPI_SETUP)
			mpi.setup_s += spent_s;
		else if (stack->role >= ROLE_COMMUNICATION && key->state == TIME_BLOCKED)
			mpi.blocked_s += spent_s;
		else if (stack->role >= ROLE_COMMUNICATION)
			mpi.running_s += spent_s;
	}
	mpi.setup_queued_s = mpi.setup_s ? queued_in_setup_s(attribution, thread) : 0;
	mpi.setup_s += mpi.setup_queued_s;
	return mpi;
}

/* Progress threads are always blocked in MPI, so only the main thread's blocked time counts. */
static double caller_score(const struct thread_time *thread, const struct mpi_time *mpi,
			   bool is_main)
{
	double life_s = thread->running_s + thread->blocked_s;

	if (!mpi->has_mpi)
		return -1 / (1 + thread->running_s);
	return mpi->running_s + (is_main ? mpi->setup_s + mpi->blocked_s + life_s * 1e-3 : 0);
}

/* Takes the rank's times from this thread, if it is the likeliest caller of MPI so far. */
static void consider_caller(const struct attribution *attribution,
			    const struct profile_thread *thread, struct mpi_rank *rank)
{
	const struct profile *profile = attribution->profile;
	const struct thread_time *time = &attribution->threads[thread->id];
	struct mpi_time mpi = mpi_time_of(attribution, time);
	double score = caller_score(time, &mpi, is_main_thread(profile, thread));
	/* Code is assumed to wait in the run queue in proportion to its running time. */
	double running_s = time->running_s - mpi.setup_running_s;
	double queued = running_s > 0 ? (time->runnable_s - mpi.setup_queued_s) / running_s : 0;

	if (rank->caller && !(score > rank->caller_score))
		return;
	rank->caller = thread->id;
	rank->caller_score = score;
	rank->has_mpi = mpi.has_mpi;
	rank->node = profile_node_name(profile, process_of(profile, thread->id));
	rank->yielded_s = seconds(thread->counters[COUNTER_YIELDED_NS]);
	rank->setup_s = mpi.setup_s;
	rank->wall_s = fmax(time->running_s + time->runnable_s + time->blocked_s - mpi.setup_s, 0);
	rank->mpi_s = fmin(mpi.running_s * (1 + queued) + mpi.blocked_s, rank->wall_s);
}

static void list_rank(void *rank, void *list)
{
	array_push((rank_list *)list, *(struct mpi_rank *)rank);
}

/* Open MPI starts a daemon of its own when it finds no launcher that it knows. */
static void note_own_launchers(const struct profile *profile, const struct process_class *processes,
			       struct map *ranks)
{
	array_each (process, &profile->processes) {
		const struct process_class *parent = &processes[process->parent];
		struct mpi_rank *rank =
			map_find(ranks, &(struct mpi_rank_key){parent->launch, parent->rank});

		if (rank && text_is_in(process->program, NAME_LIST("orted")))
			rank->has_own_launcher = true;
	}
}

/* A rank that never reached its launcher in MPI_Init has not learnt of the other ranks. */
static bool is_singleton(const struct mpi_rank *rank)
{
	return rank->has_mpi && rank->world_size > 1 &&
	       (rank->has_own_launcher || (rank->needs_sockets && !rank->has_sent));
}

/* `saw_all_sends` is false if a rank may have sent bytes that were not counted. */
static rank_list find_ranks(const struct attribution *attribution,
			    const struct process_class *processes, const struct job_budget *budget,
			    bool saw_all_sends)
{
	const struct profile *profile = attribution->profile;
	CLEANUP(map_clear) struct map found = MAP_OF(struct mpi_rank, key);
	rank_list ranks = {0};

	array_each (thread, &profile->threads) {
		const struct process_class *process = &processes[thread->process];

		if (process->rank == NO_RANK || process_of(profile, thread->id)->runtime)
			continue;

		struct mpi_rank *rank =
			map_obtain(&found, &(struct mpi_rank_key){process->launch, process->rank});

		consider_caller(attribution, thread, rank);
		rank->needs_sockets |= saw_all_sends && process->needs_sockets;
		for (int transport = 0; transport < TRANSPORT_CROSS_MEMORY; transport++)
			rank->has_sent |=
				thread->counters[TRAFFIC_COUNTER(transport, TRAFFIC_SENT_BYTES)] >
				0;
		rank->world_size = MAX(rank->world_size, process->world_size);
		rank->cpu_s += seconds(thread->counters[COUNTER_CPU_NS]);
		budget_add(&rank->budget, &budget->threads[thread->id], 1);
	}
	note_own_launchers(profile, processes, &found);
	map_each(&found, list_rank, &ranks);
	return ranks;
}

/* Returns the quickest rank's set-up time. Any more than that is waiting for other ranks. */
static double count_excess_setup(struct mpi_rank *ranks, int count)
{
	double least_s = INFINITY;

	for (int i = 0; i < count; i++)
		least_s = fmin(least_s, ranks[i].setup_s);
	for (int i = 0; i < count; i++) {
		ranks[i].wall_s += ranks[i].setup_s - least_s;
		ranks[i].mpi_s += ranks[i].setup_s - least_s;
	}
	return least_s;
}

static void add_launch(struct mpi_totals *sum, struct mpi_rank *ranks, int count)
{
	double useful_s = 0, most_useful_s = 0, span_s = 0,
	       setup_s = count_excess_setup(ranks, count);
	bool has_mpi = false, are_singletons = true;

	for (const struct mpi_rank *rank = ranks; rank < ranks + count; rank++) {
		sum->wall_s += rank->wall_s;
		sum->mpi_s += rank->mpi_s;
		sum->excess_setup_s += rank->setup_s - setup_s;
		sum->world_size = MAX(sum->world_size, rank->world_size);
		sum->lacks_ranks |= rank->world_size > count;
		has_mpi |= rank->has_mpi;
		are_singletons &= is_singleton(rank);
		sum->is_oversubscribed |= rank->yielded_s > MOST_YIELDED * rank->wall_s;
		useful_s += rank->wall_s - rank->mpi_s;
		most_useful_s = fmax(most_useful_s, rank->wall_s - rank->mpi_s);
		span_s = fmax(span_s, rank->wall_s);
	}
	/* The slowest rank may never be sampled in MPI, so one rank that was is enough. */
	sum->lacks_mpi |= !has_mpi;
	sum->has_singletons |= are_singletons;
	sum->ranks = MAX(sum->ranks, count);
	sum->mean_useful_s += useful_s / count;
	sum->most_useful_s += most_useful_s;
	sum->span_s += span_s;
	sum->setup_s += setup_s;
}

static int compare_launches(const void *a, const void *b)
{
	return ORDER(((const struct mpi_rank *)a)->key.launch,
		     ((const struct mpi_rank *)b)->key.launch);
}

static int compare_numbers(const void *a, const void *b)
{
	return ORDER(((const struct mpi_rank *)a)->key.number,
		     ((const struct mpi_rank *)b)->key.number);
}

static struct mpi_totals add_launches(rank_list *ranks)
{
	struct mpi_totals sum = {0};

	array_sort(ranks, compare_launches);
	for (size_t first = 0, end = 0; first < ranks->count; first = end) {
		while (end < ranks->count &&
		       !compare_launches(&ranks->items[first], &ranks->items[end]))
			end++;
		add_launch(&sum, &ranks->items[first], end - first);
	}
	return sum;
}

/* If a script launches MPI several times, the ranks with the same number are summed. */
static void list_ranks(rank_list *ranks, unsigned ambiguous, bool knows_mpi_time,
		       struct fingerprint_rank_list *rows)
{
	array_sort(ranks, compare_numbers);
	for (size_t next = 0; next < ranks->count;) {
		struct mpi_rank sum = {.key = ranks->items[next].key,
				       .node = ranks->items[next].node};

		for (; next < ranks->count && ranks->items[next].key.number == sum.key.number;
		     next++) {
			sum.wall_s += ranks->items[next].wall_s;
			sum.mpi_s += ranks->items[next].mpi_s;
			sum.cpu_s += ranks->items[next].cpu_s;
			budget_add(&sum.budget, &ranks->items[next].budget, 1);
		}

		struct fingerprint_rank *row = schema_append(fingerprint_rank, rows);

		text_set(&row->node, sum.node);
		row->rank = sum.key.number;
		row->wall_s = sum.wall_s;
		row->mpi_s = knows_mpi_time ? sum.mpi_s : NAN;
		row->cpu_s = sum.cpu_s;
		row->bound = budget_to_shares(&sum.budget, ambiguous, row->budget);
	}
}

static const char *why_mpi_time_is_unknown(const struct mpi_totals *sum, unsigned ambiguous)
{
	if (sum->lacks_mpi || ambiguous & PART_BIT(PART_COMMUNICATION))
		return "no known MPI library or function was seen in the ranks";
	if (sum->has_singletons)
		return "the ranks never connected, so each ran as a job of its own; this happens "
		       "when the launcher of another MPI starts them";
	if (sum->is_oversubscribed)
		return "the ranks shared too few cores, so waiting in MPI cannot be told from "
		       "waiting for a CPU";
	return NULL;
}

static void describe_calls(const struct code_profile *code, const struct call_sites *sites,
			   const rank_list *ranks, const struct mpi_totals *sum,
			   struct fingerprint *out)
{
	AUTO_FREE bool *is_caller = alloc_zeroed(code->profile->threads.count + 1, sizeof(bool));
	struct mpi_time_totals totals = {is_caller, sum->wall_s, sum->mpi_s - sum->excess_setup_s,
					 sum->excess_setup_s};

	array_each (rank, ranks)
		is_caller[rank->caller] = true;
	if (!code->absence)
		out->mpi.calls = mpi_calls_list(code, sites, &totals);
	fingerprint_explain(out, mpi.calls, code->absence);
}

const struct fingerprint_mpi *
describe_mpi(const struct attribution *attribution, const struct process_class *processes,
	     const struct job_budget *budget, const struct code_profile *code,
	     const struct call_sites *sites, struct uncounted_bytes uncounted,
	     struct fingerprint *out)
{
	bool is_attached = profile_number(attribution->profile, "attached") > 0;
	rank_list ranks =
		find_ranks(attribution, processes, budget, !uncounted.sockets && !is_attached);
	struct mpi_totals sum = add_launches(&ranks);
	const char *reason =
		attribution->absence ?: why_mpi_time_is_unknown(&sum, budget->ambiguous);
	struct fingerprint_mpi *mpi = &out->mpi;

	if (!ranks.count) {
		fingerprint_explain(out, mpi, "no MPI ranks were seen");
		return mpi;
	}
	mpi->ranks = sum.ranks;
	mpi->world_size = sum.world_size ? (double)sum.world_size : NAN;
	fingerprint_explain(out, mpi.world_size, "the launcher does not report it");
	list_ranks(&ranks, budget->ambiguous, !reason, &mpi->per_rank);
	if (!reason) {
		mpi->time_share = sum.mpi_s / sum.wall_s;
		mpi->setup_s = schema_rounded(sum.setup_s);
		describe_calls(code, sites, &ranks, &sum, out);
		reason = sum.lacks_ranks ? "this recording has only some of the job's ranks" : NULL;
	}
	if (!reason) {
		mpi->load_balance = sum.mean_useful_s / sum.most_useful_s;
		mpi->communication_efficiency = sum.most_useful_s / sum.span_s;
		mpi->parallel_efficiency = sum.mean_useful_s / sum.span_s;
	}
	fingerprint_explain(out, mpi, reason ?: "the ranks spent no time outside MPI");
	array_free(&ranks);
	return mpi;
}

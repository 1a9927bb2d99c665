/*
 * Time in MPI and the POP efficiencies. A rank's time is that of its thread that calls MPI, less
 * MPI_Init and MPI_Finalize. Useful time is the rest outside MPI.
 */
#include <sys/param.h>

#include "analysis/study.h"
#include "base/clock.h"
#include "base/text.h"

/* A rank that waits by yielding its core is never sampled at it. */
#define MOST_YIELDED 0.03

struct rank {
	struct rank_key {
		int64_t world, number;
	} key;
	int world_size;
	const char *node;
	const struct thread_study *caller;
	double merit;
	bool needs_sockets, has_sent, has_own_launcher;
	double wall_s, mpi_s, setup_s, cpu_s, yielded_s;
	struct budget budget;
};

typedef ARRAY(struct rank) rank_list;

struct efficiency {
	double wall_s, mpi_s; /* over all ranks */
	/* Over launches, which follow one another. */
	double mean_useful_s, most_useful_s, span_s, setup_s;
	int ranks, world_size;
	bool is_partial, is_opaque, is_crowded, is_disjoint;
};

/* Progress threads wait in MPI all their lives, so the first thread is preferred. */
static double merit_of(const struct study *study, const struct profile_thread *row)
{
	const struct thread_study *thread = &study->threads[row->id];
	bool is_first = is_first_thread(study->profile, row);
	double life_s = thread->running_s + thread->blocked_s;

	if (!thread->has_mpi)
		return -1 / (1 + thread->running_s);
	return thread->mpi_running_s +
	       (is_first ? thread->setup_s + thread->mpi_blocked_s + life_s * 1e-3 : 0);
}

static void list_rank(void *item, void *list)
{
	struct rank *rank = item;
	const struct thread_study *caller = rank->caller;
	/* Queueing for a CPU befalls code in proportion to its running. */
	double queued_s = caller->runnable_s - caller->setup_queued_s;
	double running_s = caller->running_s - caller->setup_running_s;
	double queued = running_s > 0 ? queued_s / running_s : 0;

	rank->setup_s = caller->setup_s;
	rank->wall_s = fmax(
		caller->running_s + caller->runnable_s + caller->blocked_s - caller->setup_s, 0);
	rank->mpi_s =
		fmin(caller->mpi_running_s * (1 + queued) + caller->mpi_blocked_s, rank->wall_s);
	array_push((rank_list *)list, *rank);
}

/* Open MPI starts a daemon of its own when it finds no launcher that it knows. */
static void note_own_launchers(const struct study *study, struct map *ranks)
{
	array_each (row, &study->profile->processes) {
		const struct process_study *parent = &study->processes[row->parent];
		struct rank *rank =
			map_find(ranks, &(struct rank_key){parent->world, parent->rank});

		if (rank && text_is_in(row->program, NAME_LIST("orted")))
			rank->has_own_launcher = true;
	}
}

/* A rank learns of the others from its launcher, in MPI_Init. */
static bool is_alone(const struct rank *rank)
{
	return rank->caller->has_mpi && rank->world_size > 1 &&
	       (rank->has_own_launcher || (rank->needs_sockets && !rank->has_sent));
}

static rank_list find_ranks(const struct study *study)
{
	const struct profile *profile = study->profile;
	struct map found = MAP_OF(struct rank, key);
	rank_list ranks = {0};
	bool saw_start = !without_socket_bytes(study) && !(profile_number(profile, "attached") > 0);

	array_each (row, &profile->threads) {
		const struct process_study *process = &study->processes[row->process];

		if (process->rank == NO_RANK || process_of(profile, row->id)->runtime)
			continue;

		struct rank *rank =
			map_obtain(&found, &(struct rank_key){process->world, process->rank});
		double merit = merit_of(study, row);

		if (!rank->caller || merit > rank->merit) {
			rank->caller = &study->threads[row->id];
			rank->merit = merit;
			rank->node = profile_node_name(profile, process_of(profile, row->id));
			rank->yielded_s = seconds(row->counters[COUNTER_YIELDED_NS]);
		}
		rank->needs_sockets |= saw_start && process->needs_sockets;
		for (int transport = 0; transport < TRANSPORT_CROSS_MEMORY; transport++)
			rank->has_sent |=
				row->counters[TRAFFIC_COUNTER(transport, TRAFFIC_SENT_BYTES)] > 0;
		rank->world_size = MAX(rank->world_size, process->world_size);
		rank->cpu_s += seconds(row->counters[COUNTER_CPU_NS]);
		budget_add(&rank->budget, &study->threads[row->id].budget, 1);
	}
	note_own_launchers(study, &found);
	map_each(&found, list_rank, &ranks);
	map_clear(&found);
	return ranks;
}

/* What a rank spends in MPI_Init and MPI_Finalize beyond the quickest, it waits for the others. */
static double level_setup(struct rank *ranks, int count)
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

static void add_world(struct efficiency *sum, struct rank *ranks, int count)
{
	double useful_s = 0, most_useful_s = 0, span_s = 0, setup_s = level_setup(ranks, count);
	bool has_mpi = false, are_alone = true;

	for (const struct rank *rank = ranks; rank < ranks + count; rank++) {
		sum->wall_s += rank->wall_s;
		sum->mpi_s += rank->mpi_s;
		sum->world_size = MAX(sum->world_size, rank->world_size);
		sum->is_partial |= rank->world_size > count;
		has_mpi |= rank->caller->has_mpi;
		are_alone &= is_alone(rank);
		sum->is_crowded |= rank->yielded_s > MOST_YIELDED * rank->wall_s;
		useful_s += rank->wall_s - rank->mpi_s;
		most_useful_s = fmax(most_useful_s, rank->wall_s - rank->mpi_s);
		span_s = fmax(span_s, rank->wall_s);
	}
	/* The slowest rank may never be seen in MPI, so one rank speaks for the launch. */
	sum->is_opaque |= !has_mpi;
	sum->is_disjoint |= are_alone;
	sum->ranks = MAX(sum->ranks, count);
	sum->mean_useful_s += useful_s / count;
	sum->most_useful_s += most_useful_s;
	sum->span_s += span_s;
	sum->setup_s += setup_s;
}

static int compare_worlds(const void *a, const void *b)
{
	return ORDER(((const struct rank *)a)->key.world, ((const struct rank *)b)->key.world);
}

static int compare_numbers(const void *a, const void *b)
{
	return ORDER(((const struct rank *)a)->key.number, ((const struct rank *)b)->key.number);
}

static struct efficiency add_worlds(rank_list *ranks)
{
	struct efficiency sum = {0};

	array_sort(ranks, compare_worlds);
	for (size_t first = 0, end = 0; first < ranks->count; first = end) {
		while (end < ranks->count &&
		       !compare_worlds(&ranks->items[first], &ranks->items[end]))
			end++;
		add_world(&sum, &ranks->items[first], end - first);
	}
	return sum;
}

/* The launches of a script are added up by rank number. */
static json_t *per_rank(const struct study *study, rank_list *ranks, bool knows_mpi_time)
{
	json_t *list = json_array();

	array_sort(ranks, compare_numbers);
	for (size_t next = 0; next < ranks->count;) {
		struct rank sum = {.key = ranks->items[next].key, .node = ranks->items[next].node};

		for (; next < ranks->count && ranks->items[next].key.number == sum.key.number;
		     next++) {
			sum.wall_s += ranks->items[next].wall_s;
			sum.mpi_s += ranks->items[next].mpi_s;
			sum.cpu_s += ranks->items[next].cpu_s;
			budget_add(&sum.budget, &ranks->items[next].budget, 1);
		}

		json_t *row =
			json_pack("{s:o, s:o, s:o, s:o, s:o}", "rank", json_count(sum.key.number),
				  "node", json_text(sum.node), "wall_s", json_figure(sum.wall_s),
				  "mpi_s", json_figure(knows_mpi_time ? sum.mpi_s : NAN), "cpu_s",
				  json_figure(sum.cpu_s));

		budget_describe(&sum.budget, study->blurred, row);
		json_array_append_new(list, row);
	}
	return list;
}

static const char *without_mpi_time(const struct study *study, const struct efficiency *sum)
{
	if (study->without_samples)
		return study->without_samples;
	if (sum->is_opaque || study->blurred & PART_BIT(PART_COMMUNICATION))
		return "no known MPI library or function was seen in the ranks";
	if (sum->is_disjoint)
		return "the ranks never joined one another, as when another MPI's launcher starts "
		       "them, so each ran as a job of its own";
	if (sum->is_crowded)
		return "the ranks took turns on too few cores, which hides their waiting for each "
		       "other";
	return NULL;
}

void describe_ranks(struct study *study)
{
	json_t *fingerprint = study->fingerprint;
	rank_list ranks = find_ranks(study);
	struct efficiency sum = add_worlds(&ranks);
	const char *reason = without_mpi_time(study, &sum);

	if (!ranks.count) {
		legacy_explain(fingerprint, "mpi", "no MPI ranks were seen");
		return;
	}
	legacy_set(fingerprint, "mpi.ranks", json_count(sum.ranks));
	legacy_set(fingerprint, "mpi.world_size",
		   json_count(sum.world_size ? sum.world_size : NAN));
	legacy_explain(fingerprint, "mpi.world_size", "the launcher does not tell it");
	legacy_set(fingerprint, "mpi.per_rank", per_rank(study, &ranks, !reason));
	if (!reason) {
		legacy_set(fingerprint, "mpi.time_share", json_figure(sum.mpi_s / sum.wall_s));
		legacy_set(fingerprint, "mpi.setup_s", json_figure(sum.setup_s));
	}
	if (!reason && !sum.is_partial) {
		legacy_set(fingerprint, "mpi.load_balance",
			   json_figure(sum.mean_useful_s / sum.most_useful_s));
		legacy_set(fingerprint, "mpi.communication_efficiency",
			   json_figure(sum.most_useful_s / sum.span_s));
		legacy_set(fingerprint, "mpi.parallel_efficiency",
			   json_figure(sum.mean_useful_s / sum.span_s));
	}
	legacy_explain(fingerprint, "mpi",
		       reason
			       ?: sum.is_partial ? "this recording has only some of the job's ranks"
						 : "the ranks spent no time outside MPI");
	array_free(&ranks);
}

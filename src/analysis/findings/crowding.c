#include "analysis/findings/crowding.h"

#include <sys/param.h>

#include "analysis/findings/parallel_work.h"
#include "analysis/findings/task_pools.h"
#include "base/clock.h"
#include "base/text.h"

#define CROWDED_LOAD 1.1
/* A thread competes if it is runnable for this share of its life in the crowded bins. */
#define COMPETING_SHARE 0.1
#define SOME_SPINNING_SHARE 0.1
#define LEAST_BIN_WEIGHT 0.01

struct crowded_bin {
	double active_s, running_s, spinning_s, polling_s;
	bool is_crowded;
};

/* It sorts as its first member does. */
struct bin_load {
	double load, middle_s, weight_s;
};

struct process_threads {
	int by_team[TEAM_KIND_COUNT];
};

/* Copying through a pipe is work that fewer threads would still have to do. */
static bool is_spinning(const struct attribution *attribution, size_t row)
{
	const struct time_key *key = &attribution->profile->times.items[row].key;
	enum part part = part_of_time(attribution->stacks, key);
	enum role role = attribution->stacks->by_id[key->stack].role;

	return key->state == TIME_SAMPLED &&
	       (part == PART_SYNCHRONIZATION || role == ROLE_MPI || role == ROLE_COMMUNICATION);
}

static bool is_polling(const struct attribution *attribution, const struct time_key *key)
{
	return key->state == TIME_SAMPLED && key->call != CALL_LOCK &&
	       part_of_time(attribution->stacks, key) == PART_SYNCHRONIZATION;
}

static void sum_bins(const struct diagnosis *job, struct crowded_bin *bins)
{
	const struct profile *profile = job->profile;
	double searching_s[PROFILE_MAX_BINS] = {0};

	task_pools_add_searching(job, searching_s);
	for (int bin = 0; bin < profile->bins; bin++)
		bins[bin].spinning_s = searching_s[bin];
	for (size_t row = 0; row < profile->times.count; row++) {
		const struct profile_time *time = &profile->times.items[row];
		struct crowded_bin *bin = &bins[time->key.bin];

		if (!is_in_budget(profile, job->processes, time->key.thread))
			continue;
		bin->active_s += row_is_active(time) ? seconds(time->ns) : 0;
		bin->running_s += time->key.state == TIME_RUNNING ? seconds(time->ns) : 0;
		bin->spinning_s +=
			is_spinning(job->attribution, row) ? job->attribution->sample_s[row] : 0;
		bin->polling_s += is_polling(job->attribution, &time->key)
					  ? job->attribution->sample_s[row]
					  : 0;
	}
	for (int bin = 0; bin < profile->bins; bin++)
		bins[bin].is_crowded = bins[bin].active_s >
				       CROWDED_LOAD * usable_cpus(job) * bin_width_s(profile, bin);
}

/* The middle of the crowded bin with the median load. Bins weigh as much as was lost in them. */
static int64_t typical_moment_ns(const struct profile *profile, const struct crowded_bin *bins)
{
	ARRAY(struct bin_load) loads = {0};
	double left_s = 0, middle_s = -1;

	for (int bin = 0; bin < profile->bins; bin++)
		if (bins[bin].is_crowded)
			array_push(&loads,
				   {bins[bin].active_s / bin_width_s(profile, bin),
				    bin_start_s(profile, bin) + bin_width_s(profile, bin) / 2,
				    bins[bin].spinning_s + LEAST_BIN_WEIGHT * bins[bin].running_s});
	array_sort(&loads, compare_doubles);
	array_each (load, &loads)
		left_s += load->weight_s / 2;
	array_each (load, &loads) {
		middle_s = load->middle_s;
		left_s -= load->weight_s;
		if (left_s < 0)
			break;
	}
	array_free(&loads);
	return middle_s * SECOND_NS;
}

static bool competes(const struct diagnosis *job, const struct profile_thread *thread,
		     const struct crowded_bin *bins)
{
	double active_ns = 0, life_ns = 0;

	each_row_of (row, &job->attribution->threads[thread->id]) {
		const struct profile_time *time = &job->profile->times.items[row];

		if (!bins[time->key.bin].is_crowded || time->key.state == TIME_SAMPLED)
			continue;
		life_ns += time->ns;
		active_ns += row_is_active(time) ? time->ns : 0;
	}
	return active_ns > COMPETING_SHARE * life_ns;
}

/* A thread belongs to the runtime that has its outermost frame above the C library. */
static enum team_kind team_of_path(const struct code_paths *tree, int32_t path)
{
	const struct code_function *start = NULL;

	for (; path; path = tree->paths.items[path].parent)
		if (path_function(tree, path)->role != ROLE_SYSTEM)
			start = path_function(tree, path);
	if (!start)
		return TEAM_NONE;
	if (function_is_openmp(start))
		return TEAM_OPENMP;
	return text_has_any(start->object, NAME_LIST("openblas", "libblis", "libblas.")) ||
			       !strcmp(start->name, "blas_thread_server")
		       ? TEAM_BLAS
		       : TEAM_NONE;
}

/* By thread id. */
static enum team_kind *find_teams(const struct diagnosis *job)
{
	const struct code_paths *tree = &job->code->tree;
	size_t ids = job->profile->threads.count + 1;
	enum team_kind *teams = alloc_zeroed(ids, sizeof(*teams));
	AUTO_FREE bool *is_known = alloc_zeroed(ids, sizeof(bool));

	array_each (sample, &job->profile->call_tree.samples) {
		int32_t path = tree->path_of_node[sample->node];

		if (is_known[sample->thread] || !path || tree->paths.items[path].is_cut ||
		    sample->state != TIME_SAMPLED)
			continue;
		teams[sample->thread] = team_of_path(tree, path);
		is_known[sample->thread] = teams[sample->thread] || path_in_application(tree, path);
	}
	return teams;
}

static void add_process(struct crowding *crowding, int64_t id, bool is_rank, const int *by_team)
{
	enum team_kind team = by_team[TEAM_BLAS] > by_team[TEAM_OPENMP] ? TEAM_BLAS : TEAM_OPENMP;
	int threads = by_team[TEAM_NONE] + by_team[TEAM_OPENMP] + by_team[TEAM_BLAS];
	int leaders = MAX(by_team[TEAM_NONE], 1);
	/* Each thread has its own OpenMP team, while a process has one BLAS pool. */
	int size = 1 + (team == TEAM_BLAS ? by_team[team] : howmany(by_team[team], leaders));

	crowding->threads += threads;
	crowding->processes += threads > 0;
	crowding->ranks += threads > 0 && is_rank;
	if (size > 1) {
		crowding->leaders += leaders;
		crowding->leading_processes++;
	}
	if (size > 1 ? size > crowding->team_size
		     : !crowding->team && threads > crowding->process_threads) {
		crowding->process = id;
		crowding->process_threads = threads;
		crowding->team = size > 1 ? team : TEAM_NONE;
		crowding->team_size = size;
	}
}

static void count_threads(const struct diagnosis *job, const struct crowded_bin *bins,
			  const enum team_kind *teams, struct crowding *crowding)
{
	const struct profile *profile = job->profile;
	int64_t moment_ns = typical_moment_ns(profile, bins);
	AUTO_FREE struct process_threads *counts =
		alloc_zeroed(profile->processes.count + 1, sizeof(*counts));

	array_each (thread, &profile->threads)
		if (thread->start_ns <= moment_ns &&
		    (thread->end_ns == STILL_RUNNING || thread->end_ns > moment_ns) &&
		    is_in_budget(profile, job->processes, thread->id) &&
		    !thread_serves_runtime(thread) && competes(job, thread, bins))
			counts[thread->process]
				.by_team[is_main_thread(profile, thread) ? TEAM_NONE
									 : teams[thread->id]]++;
	array_each (process, &profile->processes)
		add_process(crowding, process->id, job->processes[process->id].rank != NO_RANK,
			    counts[process->id].by_team);
}

static void measure_roomy_bins(const struct diagnosis *job, const struct crowded_bin *bins,
			       const enum team_kind *teams, struct crowding *crowding)
{
	const struct profile *profile = job->profile;
	double helping_s[PROFILE_MAX_BINS] = {0}, leading_s[PROFILE_MAX_BINS] = {0};

	array_each (time, &job->code->times) {
		bool helps = teams[time->thread] &&
			     !is_main_thread(profile, &profile->threads.items[time->thread - 1]);

		if (!bins[time->bin].is_crowded && time_is_useful(time))
			(helps ? helping_s : leading_s)[time->bin] += time->seconds;
	}
	for (int bin = 0; bin < profile->bins; bin++) {
		double width_s = bin_width_s(profile, bin);

		if (!(helping_s[bin] > 0 && width_s > 0))
			continue;
		crowding->roomy_s += width_s;
		crowding->roomy_gain_s += helping_s[bin] / fmax(leading_s[bin] / width_s, 1);
	}
}

static double cores_left_by_others(const struct diagnosis *job)
{
	return usable_cpus(job) - profile_reading(job->profile, "neighbours", "", "busy_s") /
					  seconds(job->profile->wall_ns);
}

struct crowding crowding_find(const struct diagnosis *job)
{
	struct crowded_bin bins[PROFILE_MAX_BINS] = {0};
	struct crowding crowding = {0};
	AUTO_FREE enum team_kind *teams = find_teams(job);

	sum_bins(job, bins);
	for (int bin = 0; bin < job->profile->bins; bin++) {
		if (!bins[bin].is_crowded)
			continue;
		crowding.wall_s += bin_width_s(job->profile, bin);
		crowding.running_s += bins[bin].running_s;
		crowding.spinning_s += bins[bin].spinning_s;
		crowding.polling_s += bins[bin].polling_s;
	}
	crowding.spinning_s = fmin(crowding.spinning_s, crowding.running_s);
	count_threads(job, bins, teams, &crowding);
	measure_roomy_bins(job, bins, teams, &crowding);
	crowding.cores = crowding.wall_s ? crowding.running_s / crowding.wall_s : 0;
	/* A team that is too large also leaves cores idle, as its threads sleep at barriers. */
	if (crowding.team && crowding.spinning_s > SOME_SPINNING_SHARE * crowding.running_s)
		crowding.cores = fmax(crowding.cores, cores_left_by_others(job));
	return crowding;
}

double crowding_loss_elsewhere_s(const struct crowding *crowding, int team_size)
{
	return fmax((crowding->roomy_s + crowding->roomy_gain_s) / team_size - crowding->roomy_s,
		    0);
}

double crowding_saving_s(const struct crowding *crowding, double threads)
{
	if (!(crowding->running_s > 0))
		return 0;

	double cores = fmin(crowding->cores, threads);

	return crowding->wall_s - (crowding->running_s - crowding->spinning_s) / cores;
}

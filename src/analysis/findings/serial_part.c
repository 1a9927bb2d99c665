#include "analysis/findings/serial_part.h"

#include <sys/param.h>

#include "analysis/code/tally.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/parallel_work.h"
#include "base/clock.h"

/* Outside OpenMP, a team must work for this share of the time for its silence to mean anything. */
#define LEAST_PARALLEL_SHARE 0.15
/* Beyond this share of the time, the leader's and the team's work must have overlapped. */
#define MOST_FILLED_SHARE 1.1
/* A team that has less than this share of what the leader does of the same work is imbalanced. */
#define EVEN_SHARE 0.6
#define MOST_SERIAL_PER_IDLE 1.3
#define ONE_TEAM_SHARE 0.9
#define MOST_INTERPRETED_SHARE 0.5
/* Goroutines that fill less of the cores in the main one's pauses may have run beside it. */
#define LEAST_FILLED_SHARE 0.7
#define LEAST_SERIAL_SHARE 0.3
#define MOST_SERIAL_SHARE 0.9
/* Work that is this close to one core's may be a single stage of a pipeline. */
#define ONE_CORE_MARGIN 0.15

enum function_mark {
	RUN_BY_TEAM = 1,
	STARTS_TEAM_WORK = 2, /* one of the two outermost of the application's in a member */
};

/* It sorts as its first member does. */
struct thread_change {
	double time_ns, change;
};

struct team {
	const struct diagnosis *job;
	const uint8_t *traits;
	int64_t leader;
	bool has_ranks;
	bool *is_member; /* by thread; the leader is none */
	uint8_t *marks;	 /* by function */
	int first_bin;	 /* of the members' work */
	double work_s, openmp_s, interpreted_s;
	double members; /* at one time */
};

static bool is_work(const struct team *team, const struct code_time *time)
{
	return time_is_useful(time) && !(team->traits[time->path] & PATH_STARTS_UP);
}

static bool is_applications(const struct code_paths *tree, int32_t path)
{
	return path_in_application(tree, path) == path &&
	       !path_function(tree, path)->is_interpreter;
}

/* The busiest thread of the process that does the most, or of rank 0. */
static int64_t find_leader(const struct team *team)
{
	const struct diagnosis *job = team->job;
	TALLY(threads, job->profile->threads.count + 1);

	array_each (time, &job->code->times) {
		const struct profile_thread *thread =
			&job->profile->threads.items[time->thread - 1];

		if (is_work(team, time) &&
		    (team->has_ranks ? job->code->rank_of_thread[time->thread] == 0 &&
					       is_main_thread(job->profile, thread)
				     : (!(team->traits[time->path] & PATH_IN_OPENMP) ||
					is_main_thread(job->profile, thread)) &&
					       !thread_serves_runtime(thread)))
			threads.seconds[time->thread] += time->seconds;
	}

	int leader = tally_take_largest(&threads).id;

	return leader == NOTHING_LEFT ? 0 : leader;
}

static bool belongs(const struct team *team, const struct profile_thread *thread)
{
	const struct diagnosis *job = team->job;
	int64_t process = job->profile->threads.items[team->leader - 1].process;

	if (!team->has_ranks)
		return thread->process == process && thread->id != team->leader &&
		       !thread_serves_runtime(thread);
	return job->code->rank_of_thread[thread->id] > 0 && is_main_thread(job->profile, thread) &&
	       job->processes[thread->process].launch == job->processes[process].launch;
}

static void mark_path(struct team *team, int32_t path)
{
	const struct code_paths *tree = &team->job->code->tree;
	int32_t outermost = 0, second = 0;

	for (; path; path = tree->paths.items[path].parent) {
		if (!is_applications(tree, path))
			continue;
		second = outermost;
		outermost = path_frame(tree, path)->function;
		team->marks[outermost] |= RUN_BY_TEAM;
	}
	team->marks[outermost] |= STARTS_TEAM_WORK;
	team->marks[second] |= STARTS_TEAM_WORK;
}

/* Threads may be started anew for each step, so this counts those that are alive together. */
static double count_members(const struct team *team, const double *work_s)
{
	const struct profile *profile = team->job->profile;
	ARRAY(struct thread_change) changes = {0};
	double alive = 0, weighted_ns = 0, covered_ns = 0, last_ns = 0, most_s = 0, least_s;

	array_each (thread, &profile->threads)
		most_s = fmax(most_s, work_s[thread->id]);
	least_s = LEAST_PARALLEL_SHARE * most_s;
	array_each (thread, &profile->threads) {
		const struct thread_time *time = &team->job->attribution->threads[thread->id];

		if (!team->is_member[thread->id] ||
		    (work_s[thread->id] < least_s && time->running_s < time->blocked_s))
			continue;
		array_push(&changes, {thread->start_ns, 1});
		array_push(
			&changes,
			{thread->end_ns == STILL_RUNNING ? profile->wall_ns : thread->end_ns, -1});
	}
	array_sort(&changes, compare_doubles);
	array_each (change, &changes) {
		weighted_ns += alive * (change->time_ns - last_ns);
		covered_ns += alive > 0 ? change->time_ns - last_ns : 0;
		alive += change->change;
		last_ns = change->time_ns;
	}
	array_free(&changes);
	return covered_ns > 0 ? round(weighted_ns / covered_ns) : 0;
}

static void study_members(struct team *team)
{
	const struct diagnosis *job = team->job;
	AUTO_FREE bool *is_marked = alloc_zeroed(job->code->tree.paths.count, sizeof(bool));
	TALLY(work, job->profile->threads.count + 1);

	array_each (thread, &job->profile->threads)
		team->is_member[thread->id] = belongs(team, thread);
	array_each (time, &job->code->times) {
		if (!team->is_member[time->thread] || !is_work(team, time))
			continue;
		if (!is_marked[time->path])
			mark_path(team, time->path);
		is_marked[time->path] = true;
		work.seconds[time->thread] += time->seconds;
		team->first_bin = MIN(team->first_bin, time->bin);
		team->work_s += time->seconds;
		team->openmp_s += team->traits[time->path] & PATH_IN_OPENMP ? time->seconds : 0;
		team->interpreted_s += time->is_interpreted ? time->seconds : 0;
	}
	team->members = count_members(team, work.seconds);
}

/* Whether no member runs any of the path's OpenMP region, as after `if (false)`. */
static bool is_own_region(const struct team *team, int32_t path)
{
	const struct code_paths *tree = &team->job->code->tree;
	bool has_code = false;

	for (; team->traits[path] & PATH_IN_OPENMP; path = tree->paths.items[path].parent) {
		if (!is_applications(tree, path))
			continue;
		if (team->marks[path_frame(tree, path)->function] & RUN_BY_TEAM)
			return false;
		has_code = true;
	}
	return has_code;
}

/* The innermost call on the leader's path that no member makes, or 0 if it is shared work. */
static int32_t own_part_of(const struct team *team, int32_t path, bool has_openmp)
{
	const struct code_paths *tree = &team->job->code->tree;
	int32_t own = 0;
	int shared = 0;

	if (has_openmp && team->traits[path] & PATH_IN_OPENMP)
		return is_own_region(team, path) ? path : 0;
	for (int32_t at = path; at && !own; at = tree->paths.items[at].parent) {
		uint8_t marks = team->marks[path_frame(tree, at)->function];

		if (!is_applications(tree, at))
			continue;
		if (!(marks & RUN_BY_TEAM))
			own = at;
		/* A main thread that joins in gets to the shared code by calls of its own. */
		else if (!team->has_ranks && !has_openmp && (marks & STARTS_TEAM_WORK || shared++))
			return 0;
	}
	return own ?: has_openmp ? path : 0;
}

/* From the first bin in which the leader works to the last. */
static double span_s(const struct team *team)
{
	int first = PROFILE_MAX_BINS, last = 0;

	array_each (time, &team->job->code->times)
		if ((time->thread == team->leader || team->is_member[time->thread]) &&
		    is_work(team, time)) {
			first = MIN(first, time->bin);
			last = MAX(last, time->bin);
		}
	return bin_start_s(team->job->profile, last + 1) - bin_start_s(team->job->profile, first);
}

/* Code without names can look like the leader's own, though all cores are at work. */
static bool leaves_cores_idle(const struct team *team, const struct serial_part *part, double all_s)
{
	double idle_s = part->width * all_s - part->parallel_work_s - part->serial_s;

	array_each (time, &team->job->code->times)
		if (time->part == PART_CPU_WAIT &&
		    (time->thread == team->leader || team->is_member[time->thread]))
			idle_s -= time->seconds;
	return part->serial_s * (part->width - 1) <= MOST_SERIAL_PER_IDLE * idle_s;
}

static struct serial_part measure(const struct team *team, double *by_path)
{
	const struct code_profile *code = team->job->code;
	struct serial_part part = {.process = process_of(code->profile, team->leader)->id,
				   .has_ranks = team->has_ranks,
				   .has_openmp =
					   !team->has_ranks && team->openmp_s > team->work_s / 2};
	double shared_s = 0, setup_s = 0, member_s = team->work_s / team->members;
	double all_s = span_s(team);

	array_each (time, &code->times) {
		if (time->thread != team->leader || !is_work(team, time) ||
		    code->tree.paths.items[time->path].is_cut)
			continue;

		int32_t own = own_part_of(team, time->path, part.has_openmp);

		by_path[own] += own ? time->seconds : 0;
		part.serial_s += own ? time->seconds : 0;
		part.in_region_s +=
			part.has_openmp && team->traits[own] & PATH_IN_OPENMP ? time->seconds : 0;
		setup_s += own && time->bin < team->first_bin ? time->seconds : 0;
		shared_s += own ? 0 : time->seconds;
	}
	/* If the members work outside regions too, they lead teams of their own. */
	if (part.has_openmp && (team->openmp_s < ONE_TEAM_SHARE * team->work_s ||
				team->members >= usable_cpus(team->job)))
		return (struct serial_part){0};
	if (member_s < (part.has_openmp ? NOTABLE_SHARE : LEAST_PARALLEL_SHARE) * all_s ||
	    part.serial_s + member_s > MOST_FILLED_SHARE * all_s ||
	    (!part.has_openmp && member_s < EVEN_SHARE * shared_s) ||
	    (!team->has_ranks && team->interpreted_s > MOST_INTERPRETED_SHARE * team->work_s))
		return (struct serial_part){0};
	part.serial_s = fmin(part.serial_s, all_s - member_s);
	part.serial_s -= setup_s < LONGEST_SETUP_S ? setup_s : 0;
	part.parallel_work_s = team->work_s + shared_s;
	part.width = fmin(team->members + (shared_s > member_s / 2), usable_cpus(team->job));
	return part.has_openmp || part.has_ranks || leaves_cores_idle(team, &part, all_s)
		       ? part
		       : (struct serial_part){0};
}

static struct serial_part find_in(const struct diagnosis *job, const uint8_t *traits,
				  bool has_ranks, double *by_path)
{
	AUTO_FREE bool *is_member = alloc_zeroed(job->profile->threads.count + 1, sizeof(bool));
	AUTO_FREE uint8_t *marks = alloc_zeroed(job->code->tree.functions.count, sizeof(uint8_t));
	struct team team = {job,       traits, .has_ranks = has_ranks,
			    is_member, marks,  .first_bin = PROFILE_MAX_BINS};

	team.leader = find_leader(&team);
	if (!team.leader)
		return (struct serial_part){0};
	study_members(&team);
	return team.members > 0 ? measure(&team, by_path) : (struct serial_part){0};
}

/* Goroutines move between threads, so the leader is known by its stacks. */
static struct serial_part find_in_go(const struct diagnosis *job, const uint8_t *traits,
				     double *by_path)
{
	const struct team team = {.job = job, .traits = traits};
	struct serial_part part = {.width = usable_cpus(job)};
	int first_bin = PROFILE_MAX_BINS, first_team_bin = PROFILE_MAX_BINS, last_bin = 0;
	double setup_s = 0;

	array_each (time, &job->code->times) {
		bool is_main = traits[time->path] & PATH_IN_MAIN_GOROUTINE;
		int64_t process = process_of(job->profile, time->thread)->id;

		if (!is_work(&team, time) || !path_in_application(&job->code->tree, time->path))
			continue;
		if (is_main && part.process && part.process != process)
			return (struct serial_part){0};
		part.process = is_main ? process : part.process;
		*(is_main ? &part.serial_s : &part.parallel_work_s) += time->seconds;
		first_team_bin = is_main ? first_team_bin : MIN(first_team_bin, time->bin);
		first_bin = MIN(first_bin, time->bin);
		last_bin = MAX(last_bin, time->bin);
	}
	if (!part.process)
		return (struct serial_part){0};

	double all_s =
		bin_start_s(job->profile, last_bin + 1) - bin_start_s(job->profile, first_bin);
	double filled = part.parallel_work_s / part.width / (all_s - part.serial_s);

	if (!(filled >= LEAST_FILLED_SHARE && filled <= MOST_FILLED_SHARE) ||
	    part.serial_s < LEAST_SERIAL_SHARE * all_s ||
	    part.serial_s > MOST_SERIAL_SHARE * all_s ||
	    fabs(part.parallel_work_s / all_s - 1) < ONE_CORE_MARGIN)
		return (struct serial_part){0};
	array_each (time, &job->code->times) {
		if (!is_work(&team, time) || !(traits[time->path] & PATH_IN_MAIN_GOROUTINE))
			continue;
		by_path[time->path] += time->seconds;
		setup_s += time->bin < first_team_bin ? time->seconds : 0;
	}
	part.serial_s -= setup_s < LONGEST_SETUP_S ? setup_s : 0;
	return part;
}

struct serial_part serial_part_find(const struct diagnosis *job, const uint8_t *traits,
				    double *by_path)
{
	bool has_ranks = job->fingerprint->mpi.ranks > 1;
	struct serial_part part = find_in_go(job, traits, by_path);

	if (part.process)
		return part;
	part = find_in(job, traits, has_ranks, by_path);
	if (!has_ranks || part.serial_s >= NOTABLE_SHARE * job->fingerprint->wall_s)
		return part;
	/* The ranks may be even, and each leave its own threads waiting. */
	memset(by_path, 0, job->code->tree.paths.count * sizeof(*by_path));
	part = find_in(job, traits, false, by_path);
	part.width = fmin(part.width, usable_cpus(job) / job->fingerprint->mpi.ranks);
	return part;
}

#include <sys/param.h>

#include "analysis/code/tally.h"
#include "analysis/facts/steps.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/parallel_work.h"
#include "analysis/findings/pool_tails.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define LEAST_COST_SHARE 0.1
/* A straggler takes this many times as long as a typical task. */
#define LONG_TASK_RATIO 1.4
/* A task that starts within this share of the pool's time is among the first. */
#define EARLY_SHARE 0.1
#define MOST_POOLS_TRIED 5
#define PYTHON_POOLS NAME_LIST("/multiprocessing/pool.py", "/concurrent/futures/", "/joblib/")

static double reordered_saving_s(const struct task_pool *pool)
{
	return fmin(pool->late_s, split_saving_s(pool));
}

/* Whether its time outweighs that of a typical one of the others, weighted by their times. */
static bool is_long(const struct task_pool *pool)
{
	double shorter_s = 0;

	each_task (task, pool)
		if (task != pool->last &&
		    LONG_TASK_RATIO * length_of(task) <= length_of(pool->last))
			shorter_s += length_of(task);
	return shorter_s >= pool->others_s / 2;
}

static int64_t process_of_task(const struct diagnosis *job, const struct pool_task *task)
{
	return job->profile->threads.items[task->thread - 1].process;
}

/* By process id: the child of the pool's parent that it descends from, or 0. */
static int64_t *find_branches(const struct profile *profile, int64_t parent)
{
	int64_t *branches = alloc_zeroed(profile->processes.count + 1, sizeof(*branches));

	array_each (process, &profile->processes)
		branches[process->id] = process->parent == parent && process->origin != ORIGIN_EXEC
						? process->id
						: branches[process->parent];
	return branches;
}

/* When the last of the other tasks ended whose output the long one opened. */
static double ready_s(const struct diagnosis *job, const struct task_pool *pool)
{
	const struct profile *profile = job->profile;
	AUTO_FREE int64_t *branches = find_branches(profile, pool->last->parent);
	AUTO_FREE bool *is_input = alloc_zeroed(job->files->rows.count, sizeof(bool));
	TALLY(written, job->files->rows.count);
	int64_t own = branches[process_of_task(job, pool->last)];
	double latest_s = 0;

	array_each (row, &job->files->rows)
		file_each_use (use, job->files, row) {
			int64_t branch = branches[(*use)->process];
			struct usage usage;

			if (!branch || (*use)->error)
				continue;
			profile_use_usage(profile, *use, &usage);

			bool writes = usage_calls(&usage, OPERATION_WRITE);
			double end_s = seconds(
				process_end_ns(profile, &profile->processes.items[branch - 1]));

			if (branch == own)
				is_input[row->content] |=
					usage_calls(&usage, OPERATION_READ) ||
					(!writes && usage_calls(&usage, OPERATION_OPEN));
			else if (writes && end_s <= pool->last->start_s)
				written.seconds[row->content] =
					fmax(written.seconds[row->content], end_s);
		}
	for (size_t file = 0; file < written.count; file++)
		latest_s = fmax(latest_s, is_input[file] ? written.seconds[file] : 0);
	return latest_s;
}

/* A worker writes each result to a pipe, which wakes the parent. 0 if that is not seen. */
static double results_of(const struct diagnosis *job, const struct pool_task *worker)
{
	double most = 0;

	array_each (row, &job->profile->wakers)
		if (row->key.waker == worker->thread && row->key.wake == WAKE_BY_WRITE &&
		    job->profile->threads.items[row->key.thread - 1].process == worker->parent)
			most = fmax(most, row->count);
	return most;
}

/* The worker's earlier tasks are taken to be as long as those of the first of the others. */
static double worker_lateness_s(const struct diagnosis *job, const struct task_pool *pool)
{
	const struct pool_task *other = pool->first + (pool->first == pool->last);
	double own = results_of(job, pool->last), others = results_of(job, other);

	if (!own || !others)
		return NAN;
	return fmin((own - 1) * length_of(other) / others, pool->others_end_s - pool->start_s);
}

/* In a script, a pipe's last stage also ends last. A pool runs one program on several inputs. */
static bool repeats_a_program(const struct diagnosis *job, const struct task_pool *pool)
{
	const char *const *programs = job->files->programs;

	each_task (task, pool)
		if (task != pool->last && !strcmp(programs[process_of_task(job, task)],
						  programs[process_of_task(job, pool->last)]))
			return true;
	return false;
}

/* Returns false if the command could not have started earlier. */
static bool place_command(const struct diagnosis *job, struct task_pool *pool)
{
	bool has_rules = is_driven_by(job, pool->last, RULE_ENGINES);
	bool has_queue = is_driven_by(job, pool->last, QUEUES);
	bool follows_all = pool->last->start_s >= pool->others_end_s;
	double earliest_s = ready_s(job, pool);

	if (!is_long(pool) ||
	    (!has_rules && !has_queue && (follows_all || !repeats_a_program(job, pool))))
		return false;
	pool->late_s = pool->last->start_s - fmax(earliest_s, pool->start_s);
	pool->may_depend = follows_all && has_rules;
	if (earliest_s > 0)
		return !follows_all && reordered_saving_s(pool) >= split_saving_s(pool) / 2;
	return !pool->may_depend || !file_table_absence(job->profile);
}

static bool is_in_python_pool(const struct code_paths *tree, int32_t path)
{
	for (; path; path = tree->paths.items[path].parent)
		if (text_has_any(path_function(tree, path)->file, PYTHON_POOLS))
			return true;
	return false;
}

/* What the worker ran in the tail. False if the others never run it, so it is no task of theirs. */
static bool find_function(const struct diagnosis *job, const struct task_pool *pool, int32_t *frame)
{
	const struct code_paths *tree = &job->code->tree;
	AUTO_FREE uint8_t *traits = path_traits_find(tree);
	AUTO_FREE bool *is_other = alloc_zeroed(job->profile->threads.count + 1, sizeof(bool));
	AUTO_FREE bool *is_shared = alloc_zeroed(tree->functions.count, sizeof(bool));
	TALLY(paths, tree->paths.count);

	each_task (task, pool)
		is_other[task->thread] = task != pool->last;
	array_each (time, &job->code->times) {
		int32_t own = path_in_application(tree, time->path);

		if (!time_is_useful(time))
			continue;
		is_shared[path_frame(tree, own)->function] |= is_other[time->thread];
		if (time->thread == pool->last->thread &&
		    bin_start_s(job->profile, time->bin) >= tail_start_s(pool))
			paths.seconds[time->path] += time->seconds;
	}
	*frame = heaviest_user_frame(tree, paths.seconds);

	int path = tally_take_largest(&paths).id;

	return path != NOTHING_LEFT && !(traits[path] & PATH_IN_OPENMP) &&
	       (is_shared[path_frame(tree, path_in_application(tree, path))->function] ||
		is_in_python_pool(tree, path));
}

static char *name_command(const struct diagnosis *job, const struct command_step *step,
			  struct fingerprint_finding *out)
{
	const struct words *arguments = command_line_of(job->profile, step->first->id);
	AUTO_FREE char *line = alloc_string("");

	words_each (word, arguments) {
		AUTO_FREE char *before = line;

		line = alloc_printf("%s%s%s", before, *before ? " " : "", word);
	}
	return finding_name(out, NAMED_COMMAND, *line ? line : step->first->program);
}

static const char *how_to_start_first(const struct diagnosis *job, const struct task_pool *pool,
				      bool is_command)
{
	const struct profile_process *parent =
		&job->profile->processes.items[pool->last->parent - 1];
	const char *driver = job->files->programs[parent->id];

	if (text_is_in(driver, NAME_LIST("make", "gmake")))
		return "list its target first among the prerequisites";
	if (!strcmp(driver, "snakemake"))
		return "give its rule a higher priority, or use --prioritize";
	if (is_command || !text_starts_with(parent->program, "python"))
		return "sort the tasks so that the longest come first";
	return "sort the tasks longest first, and submit them singly (chunksize=1)";
}

static void advise(const struct diagnosis *job, const struct task_pool *pool, bool is_command,
		   struct fingerprint_finding *out)
{
	const char *how = how_to_start_first(job, pool, is_command);

	out->cost_s = split_saving_s(pool);
	if (pool->may_depend) {
		out->cost_s = NAN;
		out->advice =
			alloc_printf("It read nothing that the others wrote. Unless it has to "
				     "follow them, start it first: %s.",
				     how);
	} else if (isnan(pool->late_s)) {
		out->advice =
			alloc_string("Split the work into smaller tasks that the workers take "
				     "as they come free, and start the longest first.");
	} else if (reordered_saving_s(pool) >= out->cost_s / 2) {
		out->cost_s = reordered_saving_s(pool);
		out->advice = alloc_printf("Start it first: %s.", how);
	} else {
		out->advice = alloc_string("It started early, so another order will not do. Split "
					   "it into smaller tasks.");
	}
}

static bool diagnose(const struct diagnosis *job, struct task_pool *pool,
		     struct fingerprint_finding *out)
{
	CLEANUP(steps_free)
	struct command_steps steps = steps_find(job->profile, job->processes, job->files->programs);
	size_t step = steps.of_process[process_of_task(job, pool->last)];
	bool is_command = step != steps.of_process[pool->last->parent];
	double span_s = pool->last->end_s - pool->start_s;
	int32_t frame = 0;

	if (is_command ? !place_command(job, pool) : !find_function(job, pool, &frame))
		return false;
	if (!is_command) {
		pool->late_s = pool->last->start_s - pool->start_s;
		if (pool->late_s < EARLY_SHARE * span_s)
			pool->late_s = worker_lateness_s(job, pool);
		else if (!is_long(pool) || pool->last->start_s >= pool->others_end_s)
			return false;
	}

	AUTO_FREE char *name = is_command ? name_command(job, &steps.list.items[step], out)
			       : frame	  ? finding_frame(out, &job->code->tree, frame)
					  : NULL;

	out->summary = alloc_printf(
		"One task ran on for %s after the others had ended, and left %.0f of %.0f cores "
		"idle%s%s.",
		SECONDS_TEXT(tail_s(pool)), pool->width - 1, pool->width,
		!name	     ? ""
		: is_command ? ": "
			     : ", in ",
		name ?: "");
	advise(job, pool, is_command, out);
	return true;
}

static bool straggler_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	task_list tasks = pool_tasks_list(job);
	pool_list pools = pool_tails_find(
		job, &tasks, LEAST_COST_SHARE * fingerprint_application_s(job->fingerprint));
	bool is_found = false;

	for (size_t i = 0; i < MIN(pools.count, MOST_POOLS_TRIED) && !is_found; i++)
		is_found = diagnose(job, &pools.items[i], out);
	array_free(&pools);
	array_free(&tasks);
	return is_found;
}

static const char *const symptoms[] = {"serial-phase", "thread-waits", "starved-consumer", NULL};

const struct finding_rule straggler_rule = {
	.id = "straggler", .detect = straggler_detect, .explains = symptoms};
